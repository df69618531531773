"""The report's detectors, on a posterior that sits at the truth."""

import numpy as np
import pytest
from scipy import stats

from flatrank.regression import checks, summaries
from flatrank.regression.chains import Runner, diagnose_traces, sample_until_converged
from flatrank.regression.design import Design
from flatrank.regression.posterior import Draws, Posterior

COEFFICIENTS = np.array([[2.0, 1.0], [0.0, 0.5], [0.0, 0.0]])
X = stats.zscore(np.random.default_rng(0).normal(size=(400, 3)))
NOISE = np.random.default_rng(1).normal(size=(400, 2))
MEAN = X @ COEFFICIENTS


def create_posterior(nu=np.inf):
    parts = COEFFICIENTS, np.eye(2), np.zeros(2), np.ones(2), np.array(nu)
    draws = Draws(*(np.stack([part] * 200) for part in parts))
    return Posterior(COEFFICIENTS, 0 * COEFFICIENTS, np.zeros(2), draws, None)


@pytest.mark.parametrize(
    ("check", "noise"),
    [
        (None, NOISE),
        ("skew", (NOISE**2 - 1) / 2**0.5),
        ("curvature", NOISE + 0.1 * (MEAN**2 - np.mean(MEAN**2, axis=0))),
        ("uneven spread", NOISE * np.exp(MEAN / 5)),
        ("shared noise", 0.8 * NOISE + 0.4 * NOISE[:, ::-1]),
    ],
)
def test_predictive_check_detects_its_misfit(check, noise):
    results = checks.run_predictive_checks(create_posterior(), X, MEAN + noise, True)
    if check is None:
        assert not results.is_misfit.any()
    else:
        assert results.is_misfit[checks.CHECKS.index(check), 0]


def test_many_correct_outcomes_raise_no_misfit():
    parts = np.ones((3, 80)), np.eye(80), np.zeros(80), np.ones(80), np.array(np.inf)
    draws = Draws(*(np.stack([part] * 200) for part in parts))
    posterior = Posterior(parts[0], parts[0], parts[2], draws, None)
    y = X[:60] @ parts[0] + np.random.default_rng(2).normal(size=(60, 80))
    assert not checks.run_predictive_checks(posterior, X[:60], y, True).is_misfit.any()


def test_flags_only_injected_outlier():
    y = MEAN + NOISE
    y[17, 1], y[3, 0] = MEAN[17, 1] - 6, np.nan
    distances, limit = checks.compute_outlier_distances(create_posterior(), X, y)
    assert np.argwhere(np.abs(distances) > limit).tolist() == [[17, 1]]


@pytest.mark.parametrize("nu", [4, np.inf])
def test_predictive_intervals_equal_noise_quantiles(nu):
    lower, upper = create_posterior(nu).predict_interval(X[:3], 0.8) - MEAN[:3]
    np.testing.assert_allclose([-lower, upper], stats.t.ppf(0.9, nu), rtol=0.01)


def test_importance_equals_sd_of_contribution():
    actual = summaries.compute_importance(create_posterior(), Design(["a", "b", "c"], {}), X)
    assert actual["predictor"].tolist() == ["a", "b", "c"]
    np.testing.assert_allclose(actual["importance"], np.sqrt(np.mean(COEFFICIENTS**2, axis=1)))


def test_factors_reproduce_coefficients():
    actual = summaries.compute_factors(create_posterior(), X, 2)
    np.testing.assert_allclose(actual.weights[0] @ actual.loadings[0].T, COEFFICIENTS, atol=1e-12)
    variances = np.linalg.eigvalsh(np.cov(MEAN.T))[::-1]
    np.testing.assert_allclose(actual.variance_fractions, variances / variances.sum())


def test_shifted_chain_is_not_converged():
    traces = np.random.default_rng(0).normal(size=(3, 4, 500))
    assert diagnose_traces(traces, 500).converged
    traces[1, 2] += 0.5
    assert not diagnose_traces(traces, 500).converged


class SlowChain:
    """A standard normal autoregression, with correlation 0.95 from one sweep to the next."""

    def __init__(self, rng):
        self.rng, self.value = rng, rng.normal()

    def sample_draws(self, draws, thin):
        values, correlation = np.empty((draws, 1)), 0.95**thin
        for draw in range(draws):
            values[draw] = self.value = (
                correlation * self.value + (1 - correlation**2) ** 0.5 * self.rng.normal()
            )
        ones = np.ones((draws, 1))
        return Draws(values[:, None], ones[:, None], values, ones, ones[:, 0])


def test_sampling_extends_until_convergence_or_max_sweeps():
    capped, free = (
        sample_until_converged(SlowChain, Runner(1, 1, False, cap)) for cap in (1300, 50_000)
    )
    assert not capped.diagnostics.converged and capped.diagnostics.sweeps <= 1300
    assert free.diagnostics.converged and 1300 < free.diagnostics.sweeps < 50_000
    assert free.coefficient_sd[0, 0] == pytest.approx(1, abs=0.1)
    assert len(free.draws) == 2000
