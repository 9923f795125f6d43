"""Estimates as tables and figures."""
