"""From a suite's YAML to its runs and their ids. Loads neither torch nor MuJoCo."""
