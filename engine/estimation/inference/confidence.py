"""The level of every interval. It needs no NumPy, so the language can import it."""

from typing import Final

UPPER_END: Final = 0.975
"""The quantile at which a 95% interval ends."""
Z_95: Final = 1.959963984540054
"""That quantile of the standard normal."""
