import numpy as np
import pytest
from scipy import signal, stats

from flatrank.stats.movement import compute_movement, estimate_autocorrelation, get_power_factors


def simulate_chains(autocorrelation, count=4000):
    noise = np.random.default_rng(1).normal(size=(count, 300))
    chains = signal.lfilter([np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], noise)
    return chains[:, -16:]


@pytest.mark.parametrize("autocorrelation", [0.1, 0.55, 0.8, 0.92])
def test_autocorrelation_is_recovered_on_any_scale(autocorrelation):
    movement = compute_movement(np.exp(5 * simulate_chains(autocorrelation))).mean()
    assert estimate_autocorrelation(movement, 16) == pytest.approx(autocorrelation, abs=0.04)


def test_constant_row_is_ignored_unless_the_whole_chain_is_stuck():
    chains = np.array([[1.0, 1, 1, 1], [0, 3, 1, 2]])
    assert np.isnan(compute_movement(chains)).tolist() == [True, False]
    assert compute_movement(chains[[0, 0]]).tolist() == [0, 0]


def test_bias_factor_equals_that_of_chains_started_at_a_biased_truth():
    rng = np.random.default_rng(2)

    def compute_mean_rank_shift(autocorrelation):
        """Adding b rho^|t - position| to a chain is the same as starting it at truth + b."""
        chains, positions = simulate_chains(autocorrelation, 20_000), rng.integers(16, size=20_000)
        shifted = chains + 0.2 * autocorrelation ** np.abs(np.arange(16) - positions[:, None])
        shifts = stats.rankdata(shifted, axis=1) - stats.rankdata(chains, axis=1)
        return shifts[np.arange(len(chains)), positions].mean()

    expected = compute_mean_rank_shift(0) / compute_mean_rank_shift(0.8)
    assert get_power_factors(0.8, 16)[0] == pytest.approx(expected, rel=0.05)
