"""The single missing edges that would break a valid state, what survives each, and which the logs could reveal."""
