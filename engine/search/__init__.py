"""Finding states, separators and adjustment sets."""
