"""Script text to a syntax tree and back: parsing, errors, formatting, completion and help."""
