"""What a policy does at each node."""
