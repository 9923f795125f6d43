"""Estimates whose action is confounded, and whose kernels come from a front door or an instrument."""
