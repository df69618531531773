"""Errors that single rank histograms do not show, each beside its correct sampler."""

import dataclasses
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from rank_support import DRAW_COUNT, assess_function, sample_normal_means
from scipy import sparse
from support import explain_verdict

Observations = dataclasses.make_dataclass("Observations", ["y"])
CONTAINERS = {
    "data frame": lambda y: pd.DataFrame({"group": list("aabb"), "y": y}),
    "nullable": lambda y: pd.array([*y, None], dtype="Float64"),
    "nested dict": lambda y: {"a": {"b": y}, "label": "text"},
    "ragged": lambda y: [y[:1], y[1:]],
    "row dicts": lambda y: [{"id": "a", "y": value} for value in y],
    "row tuples": lambda y: [("a", value) for value in y],
    "categories": lambda y: pd.Categorical(np.where(y > 0, "yes", "no")),
    "dates": lambda y: np.datetime64("2020-01-01") + (100 * y).astype("timedelta64[D]"),
    "dataclass": Observations,
    "row objects": lambda y: [SimpleNamespace(y=value) for value in y],
    "list of frames": lambda y: [pd.DataFrame({"y": y[:1]}), pd.DataFrame({"y": y[1:]})],
    "sparse": lambda y: sparse.csr_array(np.diag(y)),
    "masked": lambda y: np.ma.masked_array(y, [1, 0, 0, 0]),
    "after constants": lambda y: {**{f"c{index}": 1 for index in range(40)}, "y": y},
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_prior_sampler_fails_for_every_data_type(container):
    def simulate_and_fit(rng):
        mu = rng.normal()
        data = {"table": CONTAINERS[container](rng.normal(mu, 1, 4))}
        return {"mu": mu}, data, {"mu": rng.normal(size=DRAW_COUNT)}

    assert "mu: ignores data" in explain_verdict(assess_function(simulate_and_fit, 80))


@pytest.mark.parametrize("is_correct", [False, True])
def test_ignored_group_is_named_when_membership_is_random(is_correct):
    def simulate_and_fit(rng):
        effects, groups = rng.normal(size=40), rng.integers(40, size=300)
        y = rng.normal(effects[groups])
        is_used = (groups != 17) | is_correct
        totals, counts = (np.bincount(groups, weights, 40) for weights in (y * is_used, is_used))
        return (
            {"a": effects},
            {"y": y, "g": groups + 1},
            {"a": sample_normal_means(rng, totals, counts)},
        )

    assessment = assess_function(simulate_and_fit, 100)
    assert assessment.flagged_names == ([] if is_correct else ["a[18]"])
    assert is_correct or "follows mean(y | g = 18)" in explain_verdict(assessment)


@pytest.mark.parametrize("is_correct", [False, True])
def test_ignored_column_is_named(is_correct):
    design = np.linalg.qr(np.random.default_rng(0).normal(size=(80, 30)))[0] * 3
    is_used = (np.arange(30) != 20) | is_correct

    def simulate_and_fit(rng):
        y = rng.normal(design @ (beta := rng.normal(size=30)))
        draws = sample_normal_means(rng, y @ design * is_used, 9 * is_used)
        return {"beta": beta}, {"y": y}, {"beta": draws}

    assessment = assess_function(simulate_and_fit, 100, {"x": design})
    assert assessment.flagged_names == ([] if is_correct else ["beta[21]"])
    assert is_correct or "cov(y, x[:,21])" in explain_verdict(assessment)


def test_ignored_observation_of_a_scale_is_found_by_its_magnitude():
    def simulate_and_fit(rng):
        precision = rng.gamma(2, size=20)
        y = rng.normal(0, precision**-0.5)
        is_used = np.arange(20) != 6
        draws = rng.gamma(2 + is_used / 2, 1 / (1 + is_used * y**2 / 2), (DRAW_COUNT, 20))
        return {"tau": precision}, {"y": y}, {"tau": draws}

    assert "follows the magnitude of y[7]" in explain_verdict(
        assess_function(simulate_and_fit, 400)
    )


@pytest.mark.parametrize(
    ("shift", "width", "pattern"),
    [
        (0.05, 1, r"z: all of z is too high, by about 0\.0[678] posterior sd\.\n"),
        (0, 1.06, r"z: all of z is about [567]% too wide\.\n"),
        (0, 1, "No test finds fault"),
        (np.eye(300)[7], 1, r"1 of 300 quantities .*\nz\[8\]: too high[^\n]*$"),
    ],
)
def test_small_shared_error_is_attributed_to_the_variable(shift, width, pattern):
    def simulate_and_fit(rng):
        y = rng.normal(z := rng.normal(size=300))
        return {"z": z}, {}, {"z": sample_normal_means(rng, y, 1, width) + shift}

    assert re.search(pattern, explain_verdict(assess_function(simulate_and_fit)) + "\n")


@pytest.mark.parametrize("is_correct", [False, True])
def test_lost_correlation_between_distant_quantities_is_named(is_correct):
    def sample_prior(rng, shape, correlation):
        x = rng.normal(size=(*shape, 100))
        x[..., 83] = correlation * x[..., 11] + np.sqrt(1 - correlation**2) * x[..., 83]
        return {"x": x}

    def simulate_and_fit(rng):
        return sample_prior(rng, (), -0.9), {}, sample_prior(rng, (DRAW_COUNT,), -0.9 * is_correct)

    assessment = assess_function(simulate_and_fit, 400)
    assert sorted(assessment.flagged_names) == ([] if is_correct else ["x[12]", "x[84]"])
    expected_text = "x[12]: wrong dependence on x[84]: correlation too high"
    assert is_correct or expected_text in explain_verdict(assessment)


def test_weak_correlation_at_equal_indices_is_attributed_to_the_variables():
    def simulate_and_fit(rng):
        a, noise = rng.normal(size=(2, 100))
        truth = {"a": a, "b": 0.1 * a + np.sqrt(0.99) * noise}
        return truth, {}, {name: rng.normal(size=(DRAW_COUNT, 100)) for name in "ab"}

    assert "corresponding elements of b" in explain_verdict(assess_function(simulate_and_fit, 60))


@pytest.mark.parametrize("is_correct", [False, True])
def test_pointwise_log_lik_names_an_ignored_row(is_correct):
    is_used = (np.arange(40) != 25) | is_correct

    def simulate_and_fit(rng):
        y = rng.normal(mu := rng.normal(size=40))
        draws = sample_normal_means(rng, y * is_used, is_used * 1)
        return {"log_lik": -((y - mu) ** 2)}, {}, {"log_lik": -((y - draws) ** 2)}

    assessment = assess_function(simulate_and_fit)
    assert assessment.flagged_names == ([] if is_correct else ["log_lik", "log_lik[26]"])
    assert is_correct or "as when it is ignored" in explain_verdict(assessment)


def test_width_error_in_one_region_mentions_no_other():
    def simulate_and_fit(rng):
        y = rng.normal(mu := rng.normal(), 1, 20)
        draws = sample_normal_means(rng, y.sum(), 20, width=0.4 if y.mean() > 0.5 else 1)
        return {"mu": mu}, {}, {"mu": draws}

    explanation = explain_verdict(assess_function(simulate_and_fit, 600))
    assert "too narrow where that is at least 0." in explanation and "too wide" not in explanation


def test_exact_copies_are_tested_and_described_once():
    def assess_copies(copy_count):
        def simulate_and_fit(rng):
            mu, draws = rng.normal(), rng.normal(0.4, 1, DRAW_COUNT)
            names = [f"copy{index}" for index in range(copy_count)]
            return dict.fromkeys(names, mu), {}, dict.fromkeys(names, draws)

        return assess_function(simulate_and_fit)

    single, repeated = assess_copies(1), assess_copies(4)
    assert repeated.test_results.p_value.tolist() == 4 * single.test_results.p_value.tolist()
    assert explain_verdict(repeated).count("too high") == 1
