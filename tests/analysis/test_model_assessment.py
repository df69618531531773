"""Verdicts and diagnoses of studies with `models`, run in process."""

import re

import numpy as np
import pytest
from model_studies import EXAMPLE, create_item, create_model_study
from support import assess_study, explain_verdict

from flatrank.core.errors import InputError


def assess_with_data(**data):
    return assess_study(create_model_study(), **{f"data.{key}": v for key, v in data.items()})


def assess_with_code(directory, key, body, **keys):
    """Replace the function `key` of the model `null` by one that returns `body`."""
    file = directory / "custom.py"
    file.write_text(f"import numpy as np\ndef run_custom(rng, data):\n    return {body}")
    custom_item = create_item("null", **{key: f"{file}:run_custom"})
    return assess_study(create_model_study(create_item("wide"), custom_item), **keys)


def test_exact_bayes_factors_pass_with_their_power():
    priors = {"wide": 0.2, "null": 0.5, "narrow": 0.3}
    items = [create_item(name, prior_probability=p) for name, p in priors.items()]
    assessment = assess_study(create_model_study(*items))
    assert assessment.verdict == "pass" and len(assessment.contrasts) == 3
    assert assessment.records["truth"].mean(axis=0) == pytest.approx([0.2, 0.5, 0.3], abs=0.08)
    factor = assessment.detectable_errors["factor"]
    assert f"off by a factor of {factor:.2f} would be found" in explain_verdict(assessment)


def test_bayes_factor_off_by_two_fails_with_its_size():
    assessment = assess_with_data(factor=2)
    assert assessment.flagged_names == ["wide over null"]
    assert assessment.contrasts[0].factor.lower < np.log(2) < assessment.contrasts[0].factor.upper
    explanation = explain_verdict(assessment)
    assert "null: too high, by a factor of about" in explanation and "constant" in explanation


@pytest.mark.parametrize(
    ("power", "diagnosis"), [(0, "ignores data"), (2, "too extreme"), (0.3, "too close to 1")]
)
def test_error_that_is_not_a_constant_is_named(power, diagnosis):
    explanation = explain_verdict(assess_with_data(power=power))
    assert diagnosis in explanation and "normalising constant" not in explanation


def test_missing_truncation_constant_fails():
    """The prior integrates to 1/2. The simulators are derived, and draw from the right prior."""
    items = [{"model": str(EXAMPLE / f"{name}.stan")} for name in ("no_truncation", "no_effect")]
    assessment = assess_study(create_model_study(*items), protocol={"draws": 15})
    assert assessment.verdict == "fail" and assessment.used_count == 300
    assert assessment.contrasts[0].factor.lower < -np.log(2) < assessment.contrasts[0].factor.upper
    assert "T[lower, upper]" in explain_verdict(assessment)


def test_function_with_a_stan_simulator_is_compared_with_a_program(tmp_path):
    (tmp_path / "simulate.stan").write_text(
        """data { int N; }
        generated quantities {
          real effect = abs(normal_rng(0, 0.5));
          array[N] real y = normal_rng(rep_vector(effect, N), 1);
        }"""
    )
    function_item = {
        "model": f"{EXAMPLE}/closed_form.py:compute_positive_effect",
        "simulator": f"{tmp_path}/simulate.stan",
    }
    study = create_model_study(function_item, {"model": f"{EXAMPLE}/no_effect.stan"})
    assert assess_study(study, data_variables=["y"]).verdict == "pass"


def test_large_standard_error_is_neither_a_pass_nor_a_fail():
    assessment = assess_with_data(noise=3)
    assert assessment.verdict == "inconclusive"
    assert "standard error 3, over protocol.max_marginal_error" in explain_verdict(assessment)


def test_decisive_data_cannot_pass():
    assessment = assess_with_data(N=2000, factor=2)
    assert assessment.verdict == "pass" and assessment.detectable_errors["factor"] > 2
    assessment = assess_study(create_model_study(), simulations=20, data={"N": 2000, "factor": 2})
    assert assessment.verdict == "inconclusive" and "could be missed" in explain_verdict(assessment)


def test_accept_draws_the_model_again(tmp_path):
    (tmp_path / "filter.py").write_text("def accept(data): return abs(data['y'].mean()) > 0.4")
    assessment = assess_study(create_model_study(), accept=f"{tmp_path}/filter.py:accept")
    assert assessment.verdict == "pass" and assessment.records["truth"][:, 0].mean() > 0.7


def test_stop_early_ends_a_failing_study():
    keys = {"data.factor": 20, "stop_early": True, "simulations": 5000}
    assessment = assess_study(create_model_study(), **keys)
    assert assessment.verdict == "fail" and assessment.used_count < 200


def test_zero_marginal_likelihood_of_the_true_model_fails(tmp_path):
    assessment = assess_with_code(tmp_path, "model", "-np.inf", simulations=30)
    assert assessment.verdict == "fail"


def test_rare_gross_error_names_its_simulation(tmp_path):
    assessment = assess_with_code(tmp_path, "model", "-1000 * (data['y'][0] > 1.9)")
    index = int(re.search(r"wrong model in simulation (\d+)", explain_verdict(assessment))[1])
    assert assessment.records["log_marginal"][index, 1] == -1000


def test_nan_is_an_unusable_simulation(tmp_path):
    assessment = assess_with_code(tmp_path, "model", "np.nan")
    assert assessment.verdict == "inconclusive"
    assert "null: custom.py:run_custom returned nan" in explain_verdict(assessment)


@pytest.mark.parametrize(
    ("key", "body", "message"),
    [
        ("simulator", "{}, {'y': rng.normal(size=9)}", r"'y' have shape \(10,\).*but \(9,\).*null"),
        ("simulator", "{}, {'z': rng.normal(size=10)}", "'wide' returns the data 'y', and"),
        ("simulator", "{}, {'y': np.random.default_rng(1).normal(size=10)}", "ignores its `rng`"),
        ("model", "data['y']", "must return a log marginal likelihood"),
    ],
)
def test_invalid_function_is_an_input_error(tmp_path, key, body, message):
    with pytest.raises(InputError, match=message):
        assess_with_code(tmp_path, key, body)
