import itertools

import numpy as np
import pytest
from scipy import stats

from flatrank.stats.ecdf import GammaDistribution, compute_ecdf_counts


def compute_gamma_by_definition(counts_below, simulation_count, cell_count):
    grid = np.arange(1, cell_count) / cell_count
    low, high = (
        stats.binom.cdf(counts_below, simulation_count, grid),
        stats.binom.sf(counts_below - 1, simulation_count, grid),
    )
    return np.minimum(2 * np.minimum(low, high), 1).min(axis=-1)


def test_p_values_equal_a_count_over_all_outcomes():
    outcomes = (np.array(list(itertools.product(range(4), repeat=7))).T + 0.5) / 4
    counts_below, gamma = compute_ecdf_counts(outcomes, 4), GammaDistribution(7, 4)
    expected = compute_gamma_by_definition(counts_below, 7, 4)
    assert gamma.compute_statistic(counts_below) == pytest.approx(expected)
    for value in np.unique(expected.round(12))[:8]:
        fraction = (expected <= value + 1e-10).mean()
        assert gamma.compute_cdf(value + 1e-12) == pytest.approx(fraction)


@pytest.mark.parametrize(
    ("simulation_count", "point"), [(20, 0.0072), (100, 0.0045), (1000, 0.0026)]
)
def test_five_percent_points(simulation_count, point):
    # The published points come from simulation, and are good to two digits at best.
    assert GammaDistribution(simulation_count, 100).compute_cdf(point) == pytest.approx(
        0.05, abs=0.006
    )


def test_band_has_its_nominal_level():
    counts_below = compute_ecdf_counts(np.random.default_rng(0).random((200, 20_000)), 32)
    low, high = GammaDistribution(200, 32).compute_band(0.05)
    assert ((counts_below < low) | (counts_below > high)).any(axis=1).mean() == pytest.approx(
        0.05, abs=0.006
    )


def test_smallest_p_values_are_exact_and_others_approximate():
    gamma = GammaDistribution(300, 64)
    values = gamma.compute_statistic(
        compute_ecdf_counts(np.random.default_rng(1).random((300, 200)), 64)
    )
    values.sort()
    actual, exact = gamma.compute_p_values(values), [gamma.compute_cdf(value) for value in values]
    assert actual[:4] == pytest.approx(exact[:4]) and actual == pytest.approx(exact, rel=0.2)
