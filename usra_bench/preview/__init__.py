"""Pictures of what an agent sees, for `usra-bench preview`."""
