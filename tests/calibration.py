"""Whether 95% intervals are honest, judged from few runs."""

import numpy as np
from scipy.stats import chi2, norm


def assert_calibrated(intervals, truth, usual=1.0):
    """The mean squared z-score is one that honest intervals give 99 times in 100.

    Bias and narrowness both raise it: at 75% coverage it is 2.9. The limit is 2.2 for 12 runs, and 1.5 for 60.
    `usual` is its mean over many runs, for an estimate with a known bias.
    """
    low, high = np.transpose(intervals)
    scores = norm.ppf(0.975) * (low + high - 2 * truth) / (high - low)
    assert np.mean(scores**2) < usual * chi2.ppf(0.99, len(scores)) / len(scores)
