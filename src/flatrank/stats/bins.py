"""Rank histograms, for figures. The verdict does not depend on their bins."""

import numpy as np

from flatrank.stats import binomial

DEFAULT_BIN_COUNT = 16
BAND_LEVELS = (0.01, 0.99)


def choose_bin_count(max_rank: int) -> int:
    """Return a count near 16 that, if possible, divides the number of ranks."""
    divisors = [bin_count for bin_count in range(8, 21) if (max_rank + 1) % bin_count == 0]
    fallback = min(DEFAULT_BIN_COUNT, max_rank + 1)
    return min(divisors, key=lambda divisor: abs(divisor - DEFAULT_BIN_COUNT), default=fallback)


def compute_histograms(uniform_ranks: np.ndarray, bin_count: int) -> np.ndarray:
    """Return counts of shape (quantity, bin), given values of shape (simulation, quantity)."""
    quantity_count = uniform_ranks.shape[1]
    cells = (uniform_ranks * bin_count).astype(int) + bin_count * np.arange(quantity_count)
    counts = np.bincount(cells.ravel(), minlength=quantity_count * bin_count)
    return counts.reshape(quantity_count, bin_count)


def compute_band(simulation_count: int, bin_count: int) -> np.ndarray:
    """Return the 1st and 99th percentiles of one bin's count."""
    return binomial.compute_quantile(BAND_LEVELS, simulation_count, 1 / bin_count)
