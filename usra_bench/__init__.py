"""A harness for research on visual generalization in reinforcement learning."""
