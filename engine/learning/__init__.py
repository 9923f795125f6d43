"""Estimating the value of a policy, and learning a better one."""
