"""The NUTS of the quick check. Exact draws from each target are the oracle."""

import numpy as np
import pytest
from scipy import stats

from flatrank.backends.ppl.nuts import NutsKernel, adapt_step_size

COVARIANCE = np.array([[4, 1.6], [1.6, 1]])


def compute_log_gamma_density(position):
    """The logarithms of independent gamma variates of shape 2, which are skewed."""
    return (2 * position - np.exp(position)).sum(), 2 - np.exp(position)


@pytest.mark.parametrize("inverse_metric", [np.array([0.5, 2]), COVARIANCE / 2])
def test_transition_is_stationary_and_reversible(inverse_metric):
    """The step size is so large that the energy error matters."""
    rng = np.random.default_rng(0)
    kernel = NutsKernel(compute_log_gamma_density, inverse_metric, 3, rng)
    starts = np.log(rng.gamma(2, size=(6000, 2)))
    with np.errstate(all="ignore"):
        ends = np.array([kernel.apply_transition(start, 0.8)[0] for start in starts])
    assert (starts != ends).mean() > 0.5
    for column in ends.T:
        assert stats.kstest(np.exp(column), stats.gamma(2).cdf).pvalue > 0.001
    # Under reversibility, an antisymmetric function of the two states has mean zero.
    antisymmetric = starts[:, [0]] ** 2 * ends - ends[:, [0]] ** 2 * starts
    assert (stats.ttest_1samp(antisymmetric, 0).pvalue > 0.001).all()


def test_step_size_adapts_to_the_scale_of_the_target():
    def compute_log_density(position):
        return -1e6 * position @ position / 2, -1e6 * position

    kernel = NutsKernel(compute_log_density, np.ones(3), 8, np.random.default_rng(0))
    _, step_size = adapt_step_size(kernel, np.full(3, 1e-3), 50)
    assert 3e-4 < step_size < 2e-3  # the leapfrog is stable below twice the sd
