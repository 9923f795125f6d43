"""Small models that show a verdict of "fails" or "not identifiable" to be right."""
