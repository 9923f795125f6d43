"""The conditions on a state, and m-separation."""
