"""Deciding what a suite still lacks, and running that on this machine or on Slurm."""
