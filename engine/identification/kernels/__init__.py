"""The ID algorithm on one step, whose answer serves every horizon."""
