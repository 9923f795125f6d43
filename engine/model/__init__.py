"""A causal model, and its unrolling over time."""
