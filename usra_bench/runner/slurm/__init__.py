"""Running each task as a job of a Slurm array."""
