"""A task, a domain and a renderer as an environment, and the data that domains read."""
