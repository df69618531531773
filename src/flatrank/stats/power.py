"""The smallest errors that the tests of shift and spread find, if the posterior is normal."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtr, chdtrc, chdtri, gammaln, log_ndtr, ndtr, ndtri

POWER = 0.8
_MAX_DRAW_COUNT = 127  # more draws add little power, so the result is conservative
_MIN_ERROR, _MAX_ERROR = 1e-4, 4
_TRUTH_GRID = np.linspace(-7, 7, 281)


def compute_detectable_bias(simulation_count: int, level: float, max_rank: int) -> float | None:
    """Return the bias in posterior sd, or None if none up to 4 is detectable."""

    def compute_power(bias: float) -> float:
        mean, square, _ = _compute_score_moments(-bias, 1, max_rank)
        return ndtr(
            (np.sqrt(simulation_count) * mean + ndtri(level / 2)) / np.sqrt(square - mean**2)
        )

    return find_min_detectable_error(compute_power)


def compute_detectable_width_error(
    simulation_count: int, level: float, max_rank: int
) -> float | None:
    """Return the relative error of the posterior sd that is detectable in both directions."""
    low, high = chdtri(simulation_count - 1, [1 - level / 2, level / 2]) / (simulation_count - 1)

    def compute_power(width: float) -> float:
        _, square, fourth = _compute_score_moments(0, width, max_rank)
        # The sample variance, as the chi-square with its mean and variance.
        degrees_of_freedom = 2 * (simulation_count - 1) / (fourth / square**2 - 1)
        return chdtr(degrees_of_freedom, degrees_of_freedom * low / square) + chdtrc(
            degrees_of_freedom, degrees_of_freedom * high / square
        )

    return find_min_detectable_error(
        lambda error: min(compute_power(1 + error), compute_power(1 / (1 + error)))
    )


def find_min_detectable_error(compute_power: Callable[[float], float]) -> float | None:
    low, high = _MIN_ERROR, float(_MAX_ERROR)
    while high > 1.01 * low:
        middle = float(np.sqrt(low * high))
        low, high = (low, middle) if compute_power(middle) >= POWER else (middle, high)
    return high if high < _MAX_ERROR else None


def _compute_score_moments(bias: float, width: float, max_rank: int) -> np.ndarray:
    """Return the 1st, 2nd and 4th moments of a score, for draws from normal(bias, width)."""
    draw_count = min(max_rank, _MAX_DRAW_COUNT)
    ranks, z = np.arange(draw_count + 1), (_TRUTH_GRID[:, None] - bias) / width
    log_binomial_coefficients = (
        gammaln(draw_count + 1) - gammaln(ranks + 1) - gammaln(draw_count - ranks + 1)
    )
    binomial = np.exp(
        log_binomial_coefficients + ranks * log_ndtr(z) + (draw_count - ranks) * log_ndtr(-z)
    )
    probabilities = np.exp(-(_TRUTH_GRID**2) / 2) @ binomial
    # Given its rank, a score is a standard normal truncated to that rank's interval.
    edges = ndtri(np.arange(draw_count + 2) / (draw_count + 1)).clip(-40, 40)
    density = (draw_count + 1) * np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi)
    square = 1 - np.diff(edges * density)
    moments = [-np.diff(density), square, 3 * square - np.diff(edges**3 * density)]
    return moments @ (probabilities / probabilities.sum())
