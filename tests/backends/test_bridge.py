"""Marginal likelihoods of Stan programs, against closed forms."""

import numpy as np
import pytest
from conjugate_models import CONJUGATE_MODELS, compute_errors, create_bridge_estimator
from scipy import stats
from support import ROOT

from flatrank.backends.registry import get_stan_backend
from flatrank.core.types import Status
from flatrank.study.loading import read_study

# It has no parameter, so its marginal likelihood is its density.
EVERY_FORM = """functions {
  real shifted_lpdf(real y, real shift) { return normal_lupdf(y | shift, 2); }
  real counted_lpmf(int k) { return poisson_lupmf(k | 3); }
  void add_term_lp(real y) { y ~ cauchy(0, 1); }
}
data { vector[2] y; int k; }
model {
  for (i in 1:2) if (i > 1) (y[i] + 1) ~ std_normal(); else y[i] ~ shifted(fmax(0, 1));
  y ~ normal(0,  // a ~ in a comment
             3) T[-1, 4];
  k ~ counted();
  k ~ binomial(5, 0.3) T[1, ];
  target += exponential_lupdf(y[1] | 2);
  add_term_lp(y[2]);
  #include term.stan
}"""


@pytest.mark.parametrize("name", CONJUGATE_MODELS)
def test_estimate_is_within_its_standard_error_of_the_closed_form(tmp_path, name):
    model = CONJUGATE_MODELS[name]
    estimator = create_bridge_estimator(tmp_path, model.source)
    errors, standard_errors = compute_errors(estimator, model, 12)
    assert standard_errors.max() < 0.05
    assert 0.4 < np.sqrt(np.mean((errors / standard_errors) ** 2)) < 1.7


def test_every_form_of_statement_keeps_its_constant(tmp_path):
    (tmp_path / "term.stan").write_text("{k, k} ~\nneg_binomial_2(2, 1);")
    estimator = create_bridge_estimator(tmp_path, EVERY_FORM)
    actual = estimator.estimate_marginal(None, {"y": [0.5, 1.5], "k": 2}).log_value
    terms = [
        stats.norm.logpdf([0.5, 2.5], [1, 0], [2, 1]).sum(),
        stats.truncnorm.logpdf([0.5, 1.5], -1 / 3, 4 / 3, scale=3).sum(),
        stats.poisson.logpmf(2, 3),
        stats.binom.logpmf(2, 5, 0.3) - stats.binom.logsf(0, 5, 0.3),
        stats.expon.logpdf(0.5, scale=0.5),
        stats.cauchy.logpdf(1.5),
        2 * stats.nbinom.logpmf(2, 1, 1 / 3),
    ]
    assert actual == pytest.approx(sum(terms))
    lines = estimator._engine.program.rewritten_source.splitlines()
    assert len(lines) == len(EVERY_FORM.splitlines()) and "counted_lpmf(k)" in lines[10]


@pytest.mark.parametrize(
    "blocks",
    [
        "parameters {} model { y ~ std_normal(); }",
        "transformed data { real z = y; } transformed parameters { real m = 0; } "
        "model { z ~ normal(m, 1); }",
    ],
)
def test_program_without_parameters_has_its_density(tmp_path, blocks):
    estimator = create_bridge_estimator(tmp_path, "data { real y; } " + blocks)
    assert estimator.estimate_marginal(None, {"y": 2}).log_value == pytest.approx(
        stats.norm.logpdf(2)
    )


def test_containers_and_rejected_regions_are_integrated(tmp_path):
    source = """parameters { array[2] matrix[2, 3] z; vector[0] none; real<lower=0> s; real u; }
    model {
      for (i in 1:2) to_vector(z[i]) ~ normal([1, 2, 3, 4, 5, 6]' * i, 1);
      s ~ normal(0, 2) T[0, ];
      u ~ std_normal();
      if (u > 1) reject("u");
    }"""
    estimator = create_bridge_estimator(tmp_path, source)
    estimate = estimator.estimate_marginal(np.random.default_rng(0), {})
    assert estimate.standard_error < 0.05
    assert estimate.log_value == pytest.approx(
        stats.norm.logcdf(1), abs=3 * estimate.standard_error
    )


def test_chains_are_extended_until_the_standard_error_is_within_its_limit(tmp_path):
    model = CONJUGATE_MODELS["dirichlet_multinomial"]

    def estimate_marginal(max_extensions):
        protocol = {"max_marginal_error": 0.006, "max_extensions": max_extensions}
        estimator = create_bridge_estimator(tmp_path, model.source, protocol=protocol)
        return estimator.estimate_marginal(
            rng := np.random.default_rng(0), model.simulate_data(rng)
        )

    short, extended = estimate_marginal(0), estimate_marginal(4)
    assert short.status == Status.LOW_ESS and "max_marginal_error" in short.reason
    assert extended.status == Status.OK and extended.standard_error <= 0.006


@pytest.mark.parametrize("backend", ["stanli", pytest.param("cmdstan", marks=pytest.mark.cmdstan)])
def test_engine_gives_unconstrained_draws_and_their_log_densities(tmp_path, backend):
    study = read_study(ROOT / "examples/gamma_rate/right.yaml", {"backend": backend})
    engine = get_stan_backend(study).create_engine(ROOT / study.model, study, tmp_path)
    engine.bind_data({"N": 1, "y": [4]})
    settings = {"method": "nuts", "chains": 2, "iter_sampling": 10, "save_unconstrained": True}
    output = engine.run_method(settings, None, seed=1)
    assert np.exp(output.unconstrained[..., 0]) == pytest.approx(output.columns["intensity"])
    points = np.insert(output.unconstrained[0], 3, 1000, axis=0)  # exp(1000) is rejected
    expected = np.insert(output.columns["lp__"][0], 3, -np.inf)
    assert engine.compute_log_densities(points) == pytest.approx(expected)
