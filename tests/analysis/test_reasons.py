"""What rules out a pass, and what must not."""

import numpy as np
import pytest
from rank_support import DRAW_COUNT, assess_function, sample_normal_means
from support import assess_code, explain_verdict


def assess_with_extras(create_extras, simulation_count=200):
    """Assess a correct normal mean. `create_extras(rng, y)` adds to its truth, data and draws."""

    def simulate_and_fit(rng):
        y = rng.normal(mu := rng.normal(), 1, 5)
        truth, data, draws = create_extras(rng, y)
        posterior = sample_normal_means(rng, y.sum(), 5)
        return {"mu": mu} | truth, {"y": y} | data, {"mu": posterior} | draws

    return assess_function(simulate_and_fit, simulation_count)


def repeat_value(value):
    return np.repeat(np.asarray(value)[None], DRAW_COUNT, axis=0)


@pytest.mark.parametrize(
    "compute_statistic",
    [
        lambda y: (y / 5).sum(axis=0),
        lambda y: y.astype(np.float32).mean(axis=0),
        lambda y: y.astype(np.float32).mean(axis=0).astype(float),
    ],
    ids=["last bit", "float32", "float32 widened"],
)
def test_rounding_in_deterministic_quantities_passes(compute_statistic):
    def create_extras(rng, y):
        table = np.column_stack([y, y**3, y * 1e6])
        return {"s": table.mean(axis=0)}, {}, {"s": repeat_value(compute_statistic(table))}

    assessment = assess_with_extras(create_extras)
    assert (assessment.verdict, assessment.names) == ("pass", ["mu"])
    assert "every draw, so not tested: s[1], s[2], s[3]" in explain_verdict(assessment)


def test_sum_of_a_float32_simplex_is_constant():
    def create_extras(rng, y):
        sums = rng.dirichlet(np.ones(7), DRAW_COUNT).astype(np.float32).sum(axis=1)
        return {"total": 1.0}, {}, {"total": sums.astype(float)}

    assessment = assess_with_extras(create_extras, 40)
    assert assessment.verdict == "pass" and assessment.constant_mask.tolist() == [False, True]


def test_small_real_difference_in_a_deterministic_quantity_fails():
    assessment = assess_with_extras(
        lambda _, y: ({"s": y[0]}, {}, {"s": repeat_value(y[0] + 1e-3)})
    )
    assert assessment.flagged_names == ["s"]


def test_constant_draws_near_a_large_truth_fail():
    def create_extras(rng, y):
        return {"s": rng.normal(1e6, 0.01)}, {}, {"s": repeat_value(1e6)}

    assert assess_with_extras(create_extras).flagged_names == ["s"]


def test_truth_in_the_data_under_another_name_rules_out_a_pass():
    def create_extras(rng, y):
        beta = rng.normal(size=3)
        return {"beta": beta}, {"start": beta}, {"beta": repeat_value(beta)}

    [reason] = assess_with_extras(create_extras, 40).inconclusive_reasons
    assert reason.startswith("beta cannot be tested: the sampler gets the true value as data")


def test_observed_elements_of_an_imputed_vector_pass():
    def create_extras(rng, y):
        draws = np.column_stack([repeat_value(y), rng.normal(size=DRAW_COUNT)])
        return {"complete": np.append(y, rng.normal())}, {}, {"complete": draws}

    assessment = assess_with_extras(create_extras)
    assert assessment.verdict == "pass"
    assert "posterior like the prior: complete[6].\n" in explain_verdict(assessment)


@pytest.mark.parametrize(("name", "verdict"), [("slopes", "inconclusive"), ("y_rep", "pass")])
def test_parameter_under_two_unrelated_names_rules_out_a_pass(name, verdict):
    def create_extras(rng, y):
        return {"beta": rng.normal(size=3)}, {}, {name: np.zeros((DRAW_COUNT, 3))}

    assert assess_with_extras(create_extras, 30).verdict == verdict


def test_prior_sampler_with_unreadable_data_is_inconclusive():
    def simulate_and_fit(rng):
        return {"mu": rng.normal()}, {"handle": object()}, {"mu": rng.normal(size=DRAW_COUNT)}

    assessment = assess_function(simulate_and_fit, 60)
    assert assessment.inconclusive_reasons[0].startswith("No quantity learns from the data")
    assert "cannot be tested: handle" in explain_verdict(assessment)


def test_pass_counts_the_data_elements_over_the_limit():
    assessment = assess_with_extras(lambda rng, _: ({}, {"z": rng.normal(size=13_000)}, {}), 20)
    assert "Left out: 717 data elements." in explain_verdict(assessment)


@pytest.mark.parametrize(("is_discrete", "verdict"), [(False, "inconclusive"), (True, "pass")])
def test_repeated_truths_invalidate_only_a_continuous_prior(is_discrete, verdict):
    support = np.random.default_rng(0).normal(size=8)

    def simulate_and_fit(rng):
        draws = rng.choice(support, DRAW_COUNT) if is_discrete else rng.normal(size=DRAW_COUNT)
        return {"mu": rng.choice(support)}, {"y": rng.normal()}, {"mu": draws}

    assessment = assess_function(simulate_and_fit)
    assert assessment.verdict == verdict
    assert is_discrete or "its `rng` argument" in assessment.inconclusive_reasons[0]


def test_overflowing_prior_is_named_as_the_cause_of_failed_fits(tmp_path):
    code = """
def draw(rng, data):
    rate = np.exp(rng.normal(0, 1000))
    return {"rate": rate}, {"y": rate}
def fit(rng, data, draws):
    assert data["y"] < 1e30
    return {"rate": rng.normal(size=(1, draws))}
"""
    reason = assess_code(tmp_path, code, simulations=30).inconclusive_reasons[0]
    assert "The true rate is infinite" in reason and "the prior is too wide" in reason


def test_fit_with_too_few_draws_is_counted(tmp_path):
    code = """
def draw(rng, data):
    return {"mu": (mu := rng.normal())}, {"y": rng.normal(mu)}
def fit(rng, data, draws):
    return {"mu": rng.normal(data["y"] / 2, 0.5**0.5, (1, draws * (rng.random() > 0.02)))}
"""
    assessment = assess_code(tmp_path, code, simulations=150, protocol={"independent": True})
    failed = assessment.records.select_rows(assessment.records["status"] != "ok")
    assert assessment.verdict == "pass" and set(failed["status"]) == {"fit_failed"}
    assert "too few draws: 1 chains of 0" in failed["reason"][0]
