"""The tests of model probabilities, against enumeration, scipy and simulation."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from flatrank.stats import bayes_factor_error
from flatrank.stats.binary_outcomes import bound_mean_tail, bound_score_tail, compute_count_tail
from flatrank.stats.model_probabilities import ProbabilityTestInput, run_probability_tests
from flatrank.stats.multiple_testing import DataFeatures
from flatrank.stats.reliability import ReliabilityCurve


def create_exact_input(simulation_count=1000, seed=0):
    """Two observations from normal(1/2, 1) or normal(-1/2, 1), whose sum is the log odds."""
    rng = np.random.default_rng(seed)
    is_true = rng.random(simulation_count) < 0.5
    y = rng.normal(is_true[:, None] - 0.5, 1, (simulation_count, 2))
    data = DataFeatures(np.arange(simulation_count), y, np.zeros(2, bool))
    return ProbabilityTestInput(y.sum(axis=1), is_true, np.zeros(simulation_count), 0.5, data)


def list_rejected_kinds(inputs, **changes):
    results = run_probability_tests(replace(inputs, **changes), 0.01, 1, np.random.default_rng(0))
    return {kind for kind, p_value in results.p_values.items() if p_value <= 0.01}


@pytest.mark.parametrize("size", [1, 2, 37, 64])
def test_count_tail_is_poisson_binomial(size):
    log_odds = np.random.default_rng(size).normal(0, 3, size)
    actual = [compute_count_tail(log_odds, count) for count in range(size + 2)]
    expected = stats.poisson_binom(expit(log_odds)).sf(np.arange(size + 2) - 1)
    assert actual == pytest.approx(expected, abs=1e-11)


def test_score_bound_is_above_the_enumerated_tail():
    log_odds, weights = np.random.default_rng(1).normal(0, 2, (2, 12))
    outcomes, x = np.array(list(itertools.product([0, 1], repeat=12))), expit(log_odds)
    masses, scores = np.where(outcomes, x, 1 - x).prod(axis=1), (outcomes - x) @ weights
    for score in np.linspace(0.5, scores.max(), 8):
        tail = masses[scores >= score - 1e-9].sum()
        assert tail <= bound_score_tail(log_odds, weights, score) * (1 + 1e-6) < 40 * tail


def test_mean_bound_holds_for_skewed_values():
    samples = np.random.default_rng(2).beta(0.02, 0.18, (500, 30))  # the mean is 0.1
    assert np.mean([bound_mean_tail(values, 0.1) <= 0.05 for values in samples]) <= 0.05


def test_miscalibration_of_a_small_example():
    curve = ReliabilityCurve(np.array([0.2, 0.4, 0.4, 0.9]), np.array([1, 0, 0, 1]))
    assert curve.frequencies == pytest.approx([1 / 3, 1 / 3, 1])
    assert curve.miscalibration == pytest.approx((0.64 + 0.32 + 0.01 - 2 / 3) / 4)


def test_false_alarm_rate_is_within_alpha():
    results = [
        run_probability_tests(create_exact_input(100, seed), 0.2, 1, np.random.default_rng(seed))
        for seed in range(100)
    ]
    assert 2 <= sum(result.p_value <= 0.2 for result in results) <= 20


def test_each_error_is_rejected_by_its_test():
    inputs = create_exact_input()
    exact, first_observation = inputs.log_odds, inputs.data.values[:, 0]
    assert not list_rejected_kinds(inputs)
    assert "factor" in list_rejected_kinds(inputs, log_odds=exact + np.log(2))
    assert "slope" in list_rejected_kinds(inputs, log_odds=2 * exact)
    # These are calibrated forecasts, but not the posterior probabilities.
    assert list_rejected_kinds(inputs, log_odds=first_observation) == {"data"}
    assert list_rejected_kinds(inputs, log_odds=0 * exact) == {"data"}
    assert list_rejected_kinds(inputs, log_odds=0 * exact + 0.06, data=None) == {"prior"}


def test_one_impossible_true_model_is_rejected():
    inputs = create_exact_input()
    inputs.log_odds[inputs.is_true.argmax()] = -40
    assert list_rejected_kinds(inputs) == {"extreme"}


def test_error_with_no_shift_or_slope_is_rejected():
    log_odds = np.linspace(-3, 3, 2000)
    is_true = np.random.default_rng(0).random(2000) < expit(log_odds + np.cos(3 * log_odds))
    inputs = ProbabilityTestInput(log_odds, is_true, np.zeros(2000), None)
    assert list_rejected_kinds(inputs) == {"reliability"}


def test_error_within_the_standard_error_is_not_rejected():
    inputs = create_exact_input(10_000)
    inputs = replace(inputs, log_odds=inputs.log_odds + 0.2)
    assert list_rejected_kinds(inputs)
    assert not list_rejected_kinds(inputs, standard_errors=np.full(10_000, 0.2))


def test_simulations_lost_from_one_model_are_not_rejected():
    inputs = create_exact_input(10_000)
    is_kept = ~(inputs.is_true & (np.arange(10_000) < 2000))
    count, lost_count = is_kept.sum(), (~is_kept).sum()
    inputs = ProbabilityTestInput(
        inputs.log_odds[is_kept], inputs.is_true[is_kept], np.zeros(count), 0.5
    )
    assert list_rejected_kinds(inputs)
    assert not list_rejected_kinds(inputs, lost_count=lost_count, unusable_count=lost_count)


def test_factor_interval_is_wilsons_for_a_constant_probability():
    inputs = ProbabilityTestInput(np.zeros(50), np.arange(50) < 10, np.zeros(50), 0.5)
    interval = stats.binomtest(10, 50).proportion_ci(method="wilson")
    expected = -logit([0.2, interval.high, interval.low])
    assert bayes_factor_error.estimate_log_factor(inputs) == pytest.approx(expected, abs=1e-3)
    estimate = bayes_factor_error.estimate_log_factor(replace(inputs, is_true=np.zeros(50, bool)))
    assert estimate == pytest.approx((np.inf, np.log(50 / 1.96**2), np.inf), abs=1e-3)


def test_detectable_factor_has_the_stated_power():
    factor = bayes_factor_error.compute_detectable_factor(create_exact_input(300), 0.004)
    detection_count = 0
    for seed in range(200):
        inputs = create_exact_input(300, seed)
        tail = compute_count_tail(-inputs.log_odds - np.log(factor), (~inputs.is_true).sum())
        detection_count += 2 * tail <= 0.004
    assert 0.7 < detection_count / 200 < 0.9
