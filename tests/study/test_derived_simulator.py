"""Loading a study that has no simulator: the kind of SBC, the prior check, and bad input."""

import logging

import pytest
from stan_studies import read_stan_study

from flatrank.core.errors import InputError

TEMPLATE = """data {{ int N; vector[N] x; {outcome}; }}
parameters {{ real mu; real<lower=0> scale; }}
model {{
  {prior}
  {likelihood}
}}
"""
PROPER_PRIOR = "mu ~ normal(0, 1); scale ~ exponential(1);"
FIXED_DATA = {"N": 12, "x": [0.1 * i - 0.55 for i in range(12)]}
DATA = FIXED_DATA | {"y": [0, 1] * 6}
INTEGERS = "array[N] int y"


@pytest.fixture
def read_model(tmp_path, caplog):
    caplog.set_level(logging.INFO, "flatrank")

    def read_parts(
        prior=PROPER_PRIOR, likelihood="y ~ normal(mu * x, scale);", outcome="vector[N] y", **keys
    ):
        source = TEMPLATE.format(prior=prior, likelihood=likelihood, outcome=outcome)
        return read_stan_study(tmp_path, source, **{"data": DATA} | keys)

    return read_parts


@pytest.mark.parametrize("data", [DATA, FIXED_DATA])
def test_proper_prior_gives_prior_sbc(read_model, caplog, data):
    study = read_model(data=data)
    assert (study.name, study.outcomes, study.observed, caplog.text) == ("model", ["y"], None, "")


@pytest.mark.parametrize(
    ("prior", "cause"),
    [("mu ~ normal(0, 1);", "flat for scale"), (PROPER_PRIOR + " mu ~ cauchy(0, 1);", "line 4")],
)
def test_prior_that_cannot_be_drawn_gives_posterior_sbc(read_model, caplog, prior, cause):
    assert read_model(prior).observed == DATA
    assert cause in caplog.text and "posterior SBC" in caplog.text


@pytest.mark.parametrize(
    ("parts", "fault"),
    [
        (
            ("mu ~ normal(0, 1); scale ~ lognormal(700, 20);", "y ~ normal(mu, 1);"),
            "the true 'scale' is not finite",
        ),
        (
            ("mu ~ normal(0, 1); scale ~ gamma(1e-3, 1e-3);", "y ~ normal(mu + scale, 1);"),
            "the true 'scale' rounds to its bound",
        ),
        ((PROPER_PRIOR, "y ~ normal(exp(50 * mu), scale);"), "'y' is over 1e.16 in magnitude"),
        ((PROPER_PRIOR, "y ~ poisson_log(25 * mu);", INTEGERS), "'y' overflows Stan's integers"),
        ((PROPER_PRIOR, "y ~ beta(exp(8 * mu), scale);"), "'y' rounds to the boundary"),
    ],
)
def test_absurd_prior_is_refused_with_remedies(read_model, tmp_path, parts, fault):
    with pytest.raises(InputError, match=f"(?s)too wide.*{fault}.*`accept.*observed="):
        read_model(*parts)
    assert read_model(*parts, observed=DATA).observed == DATA
    (tmp_path / "accept.py").touch()
    assert read_model(*parts, accept=f"{tmp_path}/accept.py:accept").observed is None


@pytest.mark.parametrize(
    ("likelihood", "finding"),
    [
        ("y ~ bernoulli_logit(1e4 * mu * x);", "'y' is saturated"),
        ("y ~ poisson_log(10 * mu);", "'y' overflows"),
        ("y ~ bernoulli_logit(mu * x);", None),
    ],
)
def test_testable_prior_gives_at_most_a_warning(read_model, caplog, likelihood, finding):
    assert read_model(PROPER_PRIOR, likelihood, INTEGERS).observed is None
    assert finding in caplog.text if finding else not caplog.text


def test_point_mass_at_a_bound_is_no_fault(read_model, caplog):
    hurdle = """for (n in 1:N) {
      if (y[n] == 0) target += log(0.5);
      else target += log(0.5) + lognormal_lpdf(y[n] | mu, 1);
    }"""
    read_model(PROPER_PRIOR, hurdle, "vector<lower=0>[N] y")
    assert not caplog.text


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"outcomes": "yy"}, "`outcomes` has 'yy'.*Did you mean 'y'"),
        ({"outcomes": []}, "outcomes: is empty"),
        ({"data": {}}, "'N' has no value.*use --data"),
        (
            {"data": DATA | {"N": 3}},
            r"do not match.*'x' has shape \(12,\), but is declared as \(3,",
        ),
        (
            {"data": {"N": 12}, "likelihood": "y ~ normal(mu, scale);"},
            "needs the data variable 'x'",
        ),
        (
            {"prior": "", "data": FIXED_DATA},
            "flat for mu, scale.*needs real values of y.*proper prior",
        ),
        ({"prior": "", "data": DATA | {"y": [1]}}, r"`vector\[N\] y` needs the shape \(12\)"),
        ({"prior": "", "data": DATA | {"y": [float("nan")] * 12}}, "'y' is not finite"),
        (
            {"prior": "", "likelihood": "y ~ normal(mu * x / sd(x), scale);"},
            "flat.*not independent",
        ),
        ({"likelihood": "target += -square(y[1] - mu);", "outcomes": "y"}, "line 5.*flatrank init"),
        ({"likelihood": "y ~ normal(undeclared, 1);"}, "not a valid Stan program"),
        ({"protocol": "quick"}, "would test almost nothing"),
    ],
)
def test_bad_input_is_named_with_its_remedy(read_model, keys, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        read_model(**keys)
