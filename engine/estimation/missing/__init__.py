"""Blanks that the model explains: those at random are weighted for, and an unseen one is a value."""
