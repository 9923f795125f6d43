"""Running mechanisms: sampling, and exact values."""
