"""From influence values to intervals and diagnostics."""
