"""Tests of shift and spread. Under a correct posterior, scores are exactly standard normal."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr, chdtrc, ndtr, stdtr


@dataclass(frozen=True)
class MomentResults:
    """One value for each column of scores. The p-values are two-sided and not corrected."""

    mean: np.ndarray
    sd: np.ndarray
    shift_p_value: np.ndarray
    spread_p_value: np.ndarray

    @property
    def p_value(self) -> np.ndarray:
        """The p-value of both tests together."""
        return 2 * np.minimum(self.shift_p_value, self.spread_p_value)


@dataclass(frozen=True)
class SharedError:
    """The average error of several columns of scores, which may be correlated."""

    mean: float
    sd: float
    shift_p_value: float
    spread_p_value: float
    shift_agreement: float  # fraction of the columns whose mean has the sign of `mean`
    spread_agreement: float  # fraction of the columns whose sd is on the same side of 1 as `sd`


def run_moment_tests(scores: np.ndarray) -> MomentResults:
    """Test each column of `scores`, of shape (simulation, column). NaNs are left out."""
    is_known = ~np.isnan(scores)
    counts = is_known.sum(axis=0)
    mean = scores.sum(axis=0, where=is_known) / counts.clip(1)
    sum_of_squares = np.square(scores - mean).sum(axis=0, where=is_known)
    degrees_of_freedom = (counts - 1).clip(1)
    tails = [tail(degrees_of_freedom, sum_of_squares) for tail in (chdtr, chdtrc)]
    return MomentResults(
        mean,
        np.sqrt(sum_of_squares / degrees_of_freedom),
        2 * ndtr(-np.abs(mean) * np.sqrt(counts)),
        np.where(counts > 1, 2 * np.minimum(*tails), 1),
    )


def estimate_shared_error(scores: np.ndarray) -> SharedError:
    """Average over the columns of `scores`. The p-values are approximate, for diagnoses only."""
    row_count, means = len(scores), scores.mean(axis=0)
    squares = np.square(scores - means) * row_count / (row_count - 1)
    mean, variance = means.mean(), squares.mean()

    def run_t_test(values: np.ndarray) -> float:
        t = values.mean() * np.sqrt(row_count) / max(values.std(ddof=1), 1e-12)
        return float(2 * stdtr(row_count - 1, -abs(t)))

    return SharedError(
        mean,
        np.sqrt(variance),
        run_t_test(scores.mean(axis=1)),
        run_t_test(squares.mean(axis=1) - 1),
        np.mean((means > 0) == (mean > 0)),
        np.mean((squares.mean(axis=0) > 1) == (variance > 1)),
    )
