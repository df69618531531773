"""The gamma test and simultaneous ECDF bands (Säilynoja, Bürkner and Vehtari 2022)."""

from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from flatrank.stats import binomial
from flatrank.stats.bins import compute_histograms

MAX_CELL_COUNT = 128
_MIN_EXACT_GAMMA = 1e-13  # a smaller gamma gets the union bound, which also rejects
_EXACT_VALUE_COUNT, _KNOT_COUNT = 4, 12


def choose_cell_count(max_rank: int) -> int:
    return min(max_rank + 1, MAX_CELL_COUNT)


def compute_ecdf_counts(uniform_ranks: np.ndarray, cell_count: int) -> np.ndarray:
    """Return, for each quantity, the number of values below each inner edge of equal cells."""
    return compute_histograms(uniform_ranks, cell_count).cumsum(axis=1)[:, :-1]


class GammaDistribution:
    """The distribution of gamma for a number of simulations and of grid cells."""

    def __init__(self, simulation_count: int, cell_count: int) -> None:
        self.simulation_count, self.cell_count = simulation_count, cell_count
        self.grid = np.arange(1, cell_count) / cell_count
        radius = int(4 * np.sqrt(simulation_count)) + 12
        window = np.rint(simulation_count * self.grid).astype(int)[:, None] + np.arange(
            -radius, radius
        )
        self._counts = np.clip(window, 0, simulation_count)
        self._tails = self._compute_two_sided_tail(self._counts, self.grid[:, None])
        self._get_cdf = lru_cache(maxsize=4096)(self.compute_cdf)  # gamma is discrete
        self._log_factorials = gammaln(np.arange(simulation_count + 1) + 1)

    def compute_statistic(self, counts: np.ndarray) -> np.ndarray:
        return self._compute_two_sided_tail(counts, self.grid).min(axis=1)

    def compute_p_values(self, gammas: np.ndarray) -> np.ndarray:
        """Return p-values that are exact for the smallest `gammas` and interpolated for others."""
        distinct_gammas = np.unique(gammas[gammas >= _MIN_EXACT_GAMMA])
        union_bound = gammas * (self.cell_count - 1)
        if not len(distinct_gammas):
            return union_bound
        targets = np.geomspace(distinct_gammas[0], distinct_gammas[-1], _KNOT_COUNT)
        spaced_gammas = distinct_gammas[
            np.searchsorted(distinct_gammas, targets).clip(max=len(distinct_gammas) - 1)
        ]
        knots = np.union1d(distinct_gammas[:_EXACT_VALUE_COUNT], spaced_gammas)
        log_p_values = np.log([self._get_cdf(knot) for knot in knots])
        interpolated = np.interp(np.log(gammas.clip(_MIN_EXACT_GAMMA)), np.log(knots), log_p_values)
        return np.where(gammas < _MIN_EXACT_GAMMA, union_bound, np.exp(interpolated))

    def compute_band(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Return limits that a uniform sample's counts exceed with probability at most `level`."""
        return self._compute_limits(self.compute_critical_value(level))

    def compute_critical_value(self, level: float) -> float:
        """Return the largest gamma whose p-value is at most `level`, to within 1%."""
        low, high = level / self.cell_count, level
        while high > 1.01 * low:
            middle = float(np.sqrt(low * high))
            low, high = (middle, high) if self._get_cdf(middle) <= level else (low, middle)
        return low

    def compute_cdf(self, gamma: float) -> float:
        """Return the probability of leaving the band, summed over the first point of exit.

        The cells' counts are independent Poissons given their total, so a step is a convolution.
        """
        simulation_count, rate = self.simulation_count, self.simulation_count / self.cell_count
        radius = 10 * np.sqrt(rate) + 20
        increments = np.arange(
            max(0, int(rate - radius)), min(simulation_count, int(rate + radius)) + 1
        )
        kernel = self._compute_poisson_pmf(increments, rate)
        surviving_mass, first_count, exit_mass = np.ones(1), 0, 0.0
        for point, low, high in zip(self.grid, *self._compute_limits(gamma), strict=True):
            first_count += increments[0]
            mass = np.convolve(surviving_mass, kernel)[: max(simulation_count - first_count + 1, 0)]
            counts = first_count + np.arange(len(mass))
            is_outside = (counts < low) | (counts > high)
            exit_mass += mass[is_outside] @ self._compute_poisson_pmf(
                simulation_count - counts[is_outside], simulation_count * (1 - point)
            )
            surviving_mass, first_count = mass[~is_outside], max(first_count, low)
            if not len(surviving_mass):
                return 1.0
        return min(
            1.0,
            exit_mass
            / float(self._compute_poisson_pmf(np.array(simulation_count), simulation_count)),
        )

    def _compute_limits(self, gamma: float) -> tuple[np.ndarray, np.ndarray]:
        is_allowed = self._tails > gamma * (1 + 1e-9)
        low = np.where(is_allowed, self._counts, self.simulation_count + 1).min(axis=1)
        return low, np.where(is_allowed, self._counts, -1).max(axis=1)

    def _compute_two_sided_tail(self, counts: np.ndarray, point: np.ndarray) -> np.ndarray:
        # Only the tail on the count's own side of the mean can be under a half.
        is_above = counts > self.simulation_count * point
        mirrored = np.where(is_above, self.simulation_count - counts, counts)
        tail = binomial.compute_cdf(
            mirrored, self.simulation_count, np.where(is_above, 1 - point, point)
        )
        return np.minimum(2 * tail, 1)

    def _compute_poisson_pmf(self, counts: np.ndarray, rate: float) -> np.ndarray:
        return np.exp(counts * np.log(rate) - rate - self._log_factorials[counts])


get_gamma_distribution = lru_cache(maxsize=8)(GammaDistribution)
