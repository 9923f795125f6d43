"""Keeps the units that a policy was learned from away from judging it."""
