"""What the sweep does at a node, to value a policy or to bound it. Those that choose actions are in `planning`."""
