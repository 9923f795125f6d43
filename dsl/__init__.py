"""From text to a syntax tree, and from statements to results. Nothing here does graph theory or prints."""
