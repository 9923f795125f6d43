"""The mathematics. Nothing here sees source text or prints."""
