"""The language from Python, without text."""
