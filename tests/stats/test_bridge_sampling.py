import numpy as np
from scipy.signal import lfilter
from scipy.special import gammaln, ndtr
from scipy.stats import gamma

from flatrank.stats.bridge_sampling import estimate_log_constant


def compute_log_gamma_density(points):
    """The density of the logs of independent gamma(2) variates, whose integral is 1 * e^5."""
    return (2 * points - np.exp(points) - gammaln(2)).sum(axis=-1) + 5


def test_standard_error_covers_autocorrelated_draws():
    z_scores = []
    for rng in map(np.random.default_rng, range(60)):
        normals = lfilter([0.6], [1, -0.8], rng.normal(size=(2, 1050, 2)), axis=1)[:, 50:]
        draws = np.log(gamma.ppf(ndtr(normals), 2))
        log_densities = compute_log_gamma_density(draws)
        estimate = estimate_log_constant(draws, log_densities, compute_log_gamma_density, rng)
        z_scores.append((estimate.value - 5) / estimate.standard_error)
    assert abs(np.mean(z_scores)) < 0.4 and 0.7 < np.std(z_scores) < 1.3


def test_too_few_draws_give_a_large_standard_error():
    rng = np.random.default_rng(0)
    draws = np.log(rng.gamma(2, size=(2, 50, 200)))
    for sample in draws, np.zeros_like(draws):
        log_densities = compute_log_gamma_density(sample)
        estimate = estimate_log_constant(sample, log_densities, compute_log_gamma_density, rng)
        assert estimate.standard_error > 0.3
