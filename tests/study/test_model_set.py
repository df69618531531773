"""Loading studies with `models`."""

import pytest
from model_studies import EXAMPLE, create_item, create_model_study
from support import NORMAL

from flatrank.core.errors import InputError
from flatrank.study.loading import read_study

WIDE = create_item("wide")


def create_priors(first, second):
    items = (
        create_item("wide", prior_probability=first),
        create_item("null", prior_probability=second),
    )
    return {"models": list(items)}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (create_priors(0.5, 0.6), r"must sum to 1, but 0.5 \+ 0.6 = 1.1"),
        (create_priors(0.5, None), "only 1 of the 2 models have"),
        (create_priors(0, 1), "models.0.prior_probability: input should be greater than 0"),
        ({"models": []}, "needs at least 2 models, but has 0"),
        ({"models": [WIDE, WIDE]}, "two models have the name 'wide'"),
        ({"models": [WIDE, create_item("null") | {"name": "../a"}]}, "may hold only letters"),
        ({"models": [WIDE, create_item("null", simulator=None)]}, "1.simulator: this key is req"),
        ({"models": [WIDE, create_item("null", simulater="a")]}, "Did you mean 'simulator'"),
        (
            {"models": [WIDE, create_item("null", model="absent.stan")]},
            "1.model: .* does not exist",
        ),
        ({"models": ["a.stan", "b.stan"]}, "models.0: must be a mapping"),
        ({"model": NORMAL["model"]}, "each item of that list has its own `model`"),
        ({"protocol": "quick"}, "quick tests ranks"),
        ({"quantities": ["mean"]}, "quantities: does not apply"),
        ({"backend": "batched"}, "must be python"),
        ({"sampler": "advi"}, "bridge sampling needs nuts"),
    ],
)
def test_invalid_study_names_the_cause(keys, message):
    with pytest.raises(InputError, match=message):
        read_study(create_model_study() | keys)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("parameters { real mu; } model { y ~ normal(mu, 1); }", "needs a proper prior"),
        (
            "parameters { unit_vector[2] u; } model { y ~ normal(u[1], 1); }",
            "line 1: .*unit_vector",
        ),
        ("transformed data { real m = normal_rng(0, 1); } model { y ~ normal(m, 1); }", "the seed"),
    ],
)
def test_program_without_a_marginal_likelihood_is_refused_at_its_line(tmp_path, source, message):
    (tmp_path / "other.stan").write_text("data { int N; vector[N] y; } " + source)
    text = f"data: {{N: 3}}\nmodels:\n  - model: {EXAMPLE}/no_effect.stan\n  - model: other.stan"
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(InputError, match=f"(?s)study.yaml, line 4: models.1.model: .*{message}"):
        read_study(tmp_path / "study.yaml")


def test_programs_and_functions_can_be_mixed():
    program = {"model": str(EXAMPLE / "no_effect.stan")}
    study = read_study(create_model_study(create_item("wide") | {"name": None}, program))
    assert study.model_names == ["compute_wide", "no_effect"]
    assert study.prior_probabilities == [0.5, 0.5]
    assert [member.backend for member in study.list_member_studies()] == ["python", "stanli"]
