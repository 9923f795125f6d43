"""Deciding a question about walks for every horizon at once."""
