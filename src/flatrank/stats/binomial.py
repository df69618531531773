"""The binomial distribution. Importing scipy.stats for it would take a second."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc


def compute_cdf(count: ArrayLike, trial_count: int, probability: ArrayLike) -> np.ndarray:
    """Return P(X <= count), with small relative error in the lower tail."""
    count = np.asarray(count)
    cdf = betainc(np.maximum(trial_count - count, 1), count + 1, 1 - np.asarray(probability))
    return np.where(count >= trial_count, 1.0, cdf)


def compute_quantile(level: ArrayLike, trial_count: int, probability: float) -> np.ndarray:
    """Return the smallest count whose CDF is at least `level`."""
    return np.searchsorted(compute_cdf(np.arange(trial_count + 1), trial_count, probability), level)
