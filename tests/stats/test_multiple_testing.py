"""Each test detects its kind of error, and together they keep their significance level."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr, ndtri

from flatrank.stats import power
from flatrank.stats.dependence import run_data_test
from flatrank.stats.moments import run_moment_tests
from flatrank.stats.multiple_testing import (
    DataFeatures,
    RankTestInput,
    ReferenceRanks,
    run_tests,
)
from flatrank.stats.pairs import run_swap_test
from flatrank.stats.ranks import convert_to_uniform


def simulate_ranks(rng, shape, bias=0, width=1, draw_count=127):
    """Return uniform ranks of a standard normal truth among draws from normal(bias, width)."""
    ranks = rng.binomial(draw_count, ndtr((rng.normal(size=shape) - bias) / width))
    return convert_to_uniform(ranks, np.array(draw_count))


@pytest.mark.parametrize(("simulation_count", "draw_count"), [(20, 3), (60, 127)])
def test_moment_p_values_are_uniform_with_missing_scores(simulation_count, draw_count):
    rng, shape = np.random.default_rng(3), (simulation_count, 4000)
    scores = ndtri((rng.integers(0, draw_count + 1, shape) + rng.random(shape)) / (draw_count + 1))
    results = run_moment_tests(np.where(rng.random(shape) < 0.2, np.nan, scores))
    assert stats.kstest(results.shift_p_value, "uniform").pvalue > 0.001
    assert stats.kstest(results.spread_p_value, "uniform").pvalue > 0.001


def test_family_keeps_its_level():
    rng, rejection_count, rows = np.random.default_rng(4), 0, np.arange(30)
    for _ in range(300):
        inputs = RankTestInput(
            simulate_ranks(rng, (30, 5), draw_count=7),
            max_rank=7,
            pooled_means=rng.normal(size=(30, 5)),
            data=DataFeatures(rows, rng.standard_cauchy((30, 4)), np.arange(4) < 1),
            reference=ReferenceRanks(
                rows, np.arange(5), simulate_ranks(rng, (30, 5), draw_count=7)
            ),
            variable_ranks=rng.random((30, 2)),
            pointwise_ranks=rng.random((30, 9)),
        )
        results = run_tests(inputs, 0.1)
        p_values = [*results.p_value, *results.variable_p_values, *results.pointwise_p_values]
        rejection_count += min(p_values) <= 0.1
    assert 8 < rejection_count <= stats.binom.ppf(0.999, 300, 0.1)


def test_data_test_equals_a_least_squares_t_test():
    rng = np.random.default_rng(5)
    features, estimates, scores = (rng.normal(size=(300, width)) for width in (6, 2, 2))
    estimates[:, 0] += features[:, 4]
    scores[:, 0] = 0.5 * features[:, 4] + np.sqrt(0.75) * scores[:, 0]
    actual = run_data_test(ndtr(scores), estimates, features, np.ones(6, bool))
    predictors = stats.norm.ppf(
        (stats.rankdata([estimates[:, 0], features[:, 4]], axis=1) - 0.375) / 300.25
    )
    design = np.column_stack([np.ones(300), *predictors])
    coefficients, [residual_sum], *_ = np.linalg.lstsq(design, scores[:, 0])
    t = coefficients[2] / np.sqrt(residual_sum / 297 * np.linalg.inv(design.T @ design)[2, 2])
    assert actual.feature_index[0] == 4 and actual.p_value[1] > 0.01
    assert actual.p_value[0] == pytest.approx(3 * 6 * 2 * stats.t.sf(t, 297), rel=1e-3, abs=0)


@pytest.mark.parametrize(
    "transform",
    [lambda x, noise: x + noise, lambda x, noise: x**2 + noise, lambda x, noise: x * noise],
    ids=["linear", "quadratic", "scale"],
)
def test_swap_test_detects_dependence_only_if_the_reference_lacks_it(transform):
    rng = np.random.default_rng(7)

    def simulate_scores(is_dependent):
        values = rng.normal(size=(4000, 40))
        if is_dependent:
            values[:, 31] = transform(values[:, 2], values[:, 31])
        return stats.norm.ppf((stats.rankdata(values, axis=0) - 0.5) / 4000)

    truth, is_eligible = simulate_scores(True), np.ones(40, bool)
    results = run_swap_test(truth, simulate_scores(False), is_eligible, 1)
    assert np.flatnonzero(results.p_value < 0.01).tolist() == [2, 31]
    assert results.partner_index[[2, 31]].tolist() == [31, 2]
    assert run_swap_test(truth, simulate_scores(True), is_eligible, 1).p_value.min() > 0.01


@pytest.mark.parametrize(("simulation_count", "draw_count"), [(100, 127), (1024, 127), (1024, 31)])
def test_detectable_errors_have_80_percent_power(simulation_count, draw_count):
    rng, level, shape = np.random.default_rng(6), 1e-4, (simulation_count, 1000)
    bias = power.compute_detectable_bias(simulation_count, level, draw_count)
    width = 1 + power.compute_detectable_width_error(simulation_count, level, draw_count)

    def run_with_error(**error):
        return run_moment_tests(ndtri(simulate_ranks(rng, shape, draw_count=draw_count, **error)))

    assert 0.76 < (run_with_error(bias=bias).shift_p_value <= level).mean() < 0.93
    powers = [(run_with_error(width=w).spread_p_value <= level).mean() for w in (width, 1 / width)]
    assert 0.76 < min(powers) < 0.96
