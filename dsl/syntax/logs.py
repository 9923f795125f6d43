"""`load`, `terminal`, `censored` and `test`."""
