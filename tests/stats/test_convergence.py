import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from flatrank.stats.convergence import compute_diagnostics, compute_ess


def autoregressive(rho, shape, seed=0):
    return lfilter([1], [1, -rho], np.random.default_rng(seed).normal(size=shape))


@pytest.mark.parametrize("rho", [-0.4, 0, 0.5, 0.95])
@pytest.mark.parametrize("shape", [(6, 2, 500), (6, 4, 100)])
@pytest.mark.parametrize("change", [np.asarray, np.rint, np.exp])
def test_diagnostics_equal_those_of_arviz(rho, shape, change):
    draws = change(autoregressive(rho, shape))
    found = compute_diagnostics(draws)
    assert found.ess_bulk == pytest.approx(array_stats.ess(draws, method="bulk"), rel=1e-3)
    tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
    assert found.ess_tail == pytest.approx(tail, rel=1e-3)
    assert found.rhat == pytest.approx(array_stats.rhat(draws), rel=1e-4)


def test_plain_ess_has_its_closed_form():
    sizes = compute_ess(autoregressive(0.6, (50, 4, 2000)))
    assert sizes.mean() == pytest.approx(8000 * 0.4 / 1.6, rel=0.03)


def test_a_stuck_chain_does_not_look_perfect():
    draws = autoregressive(0, (2, 2, 400))
    draws[0, 0] = 0.1
    found = compute_diagnostics(draws)
    assert found.rhat[0] > 1.1 and found.rhat[1] < 1.02


def test_one_chain_is_compared_with_its_other_half():
    draws = autoregressive(0, (2, 1, 400))
    draws[0, 0, 200:] += 2
    assert (compute_diagnostics(draws).rhat > 1.05).tolist() == [True, False]
