import numpy as np
import pytest
from scipy import stats

from flatrank.core.errors import InputError
from flatrank.derivation.nodes import Stage
from flatrank.derivation.runtime import FlatPriorError

TEMPLATE = """functions {{ void add_lp(real x) {{ x ~ normal(0, 1); }} {functions} }}
data {{ int N; vector[N] x, y; array[N] int counts; }}
transformed data {{ {transformed_data} }}
parameters {{ real mu; real<lower=0> sigma; {parameters} }}
transformed parameters {{ {transformed_parameters} }}
model {{
  mu ~ normal(0, 1); sigma ~ exponential(1); {likelihood}
  {statement}
}}"""
STATEMENT_LINE = 8
DATA = {"N": 4, "x": [0.1, 0.5, 1.2, 3.0], "y": [1.0, 2.0, 0.5, 4.0], "counts": [0, 1, 2, 1]}


def create_source(statement="", parameters="", likelihood="y ~ normal(mu, sigma);", **blocks):
    blocks = {"functions": "", "transformed_data": "", "transformed_parameters": ""} | blocks
    return TEMPLATE.format(
        statement=statement, parameters=parameters, likelihood=likelihood, **blocks
    )


@pytest.mark.parametrize(
    ("parameters", "statement", "cause"),
    [
        ("", "mu ~ normal(1, 2);", "more than one distribution"),
        ("vector[2] v;", "v ~ std_normal(); v[2] ~ normal(1, 1);", "more than one distribution"),
        ("vector[2] v;", "v[{1, 2, 1}] ~ std_normal();", "more than one distribution"),
        ("real a;", "for (i in 1:2) a ~ std_normal();", "more than one distribution"),
        ("real a;", "a ~ normal([0, 1], 1);", "has shape"),
        ("real a;", "target += std_normal_lpdf(a) + [0, 0];", "not the log density"),
        ("real a;", "target += 2 * std_normal_lpdf(a);", "not a finite mixture"),
        ("real a;", "target += std_normal_lpdf(a) + mu;", "total mass"),
        ("real<lower=0> a;", "log(a) ~ normal(0, 1);", "a transform of the parameter 'a'"),
        ("real<lower=0> a;", "a ~ normal(mu, 1);", "missing normalising constant"),
        ("real<lower=0> a;", "a ~ normal(1, sigma);", "missing normalising constant"),
        ("real<lower=mu> a;", "a ~ normal(0, 1);", "missing normalising constant"),
        ("real<lower=0, upper=1> a;", "a ~ normal(0, sigma);", "missing normalising constant"),
        ("real<lower=0, upper=1> a;", "a ~ normal(mu, 1) T[0, ];", "missing normalising constant"),
        ("real a;", "target += normal_lpdf(a | mu, 1) - normal_lccdf(0 | mu, 1);", "total mass"),
        (
            "vector<lower=0>[2] v;",
            "target += normal_lpdf(v | mu, 1) - normal_lccdf(0 | mu, 1);",
            "not the log density",
        ),
        ("simplex[2] v;", "v ~ normal(0, 1);", "not normalised over the constraint"),
        ("vector[2] v;", "v ~ dirichlet([1, 1]');", "not normalised over the constraint"),
        ("ordered[2] v;", "v ~ normal([0, mu], 1);", "not normalised over the constraint"),
        ("sum_to_zero_vector[3] v;", "v ~ normal(0, sigma);", "not normalised over"),
        ("real a, b;", "a ~ normal(b, 1); b ~ normal(a, 1);", "depends on itself"),
        ("real a;", "a ~ normal(a > 0, 1);", "before it is drawn"),
        ("real a;", "if (mu > 0) a ~ normal(0, 1);", "depends on 'mu'"),
        ("real a;", "for (i in 1:1) { if (mu > 0) break; a ~ normal(0, 1); }", "depends on 'mu'"),
        ("real a;", "a ~ normal(owens_t(mu, 1), 1);", "'owens_t' is not supported"),
        ("real a;", "add_lp(a);", "changes the log density"),
        ("", "target += -square(mu);", "not the log density"),
        ("", "1 ~ bernoulli_logit(mu);", "the variate is not"),
    ],
)
def test_inexact_prior_is_named_and_observe_still_works(
    derive_from_source, parameters, statement, cause
):
    derived = derive_from_source(create_source(statement, parameters), DATA)
    [problem] = derived.problems
    assert (problem.stage, problem.line) == (Stage.PRIOR, STATEMENT_LINE)
    assert cause in problem.cause
    assert f"# TODO: model.stan, line {STATEMENT_LINE}: " in derived.source
    assert derived.supports_posterior_sbc and not derived.supports_prior_sbc
    module, rng = derived.load_module(), np.random.default_rng(1)
    with pytest.raises(NotImplementedError):
        module.draw(rng, DATA)
    outcomes = module.observe(rng, {"mu": 50.0, "sigma": 1e-3}, DATA)
    np.testing.assert_allclose(outcomes["y"], 50, atol=0.01)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("y ~ normal(mu, 1); y[1] ~ normal(0, sigma);", "more than one distribution"),
        ("y ~ normal(mu, 1); target += normal_lccdf(y[1] | mu, 1);", "not the log density"),
        ("y ~ normal(mean(y) + mu, 1);", "depends on itself"),
        ("y / sigma ~ normal(0, 1);", "the variate is not"),
        ("for (n in 1:N) target += x[n] * normal_lpdf(y[n] | mu, 1);", "not a finite mixture"),
        ("for (n in 1:N) if (y[n] > 0) y[n] ~ normal(mu, 1);", "not a finite mixture"),
        ("for (n in 1:N) if (counts[n] != 0) counts[n] ~ poisson(sigma);", "total mass"),
        ("for (n in 1:N) target += 2 * poisson_lpmf(counts[n] | sigma);", "total mass"),
        ("counts ~ normal(mu, 1);", "has a continuous distribution"),
        ("target += log_mix(0.5, normal_lpdf(y | mu, 1), normal_lpdf(y | 0, 1));", "not the log"),
        (
            "real s = 0; for (n in 1:N) { s += normal_lpdf(y[n] | mu, 1); target += s; }",
            "not a finite mixture|total mass",
        ),
    ],
)
def test_inexact_likelihood_is_named(derive_from_source, statement, cause):
    derived = derive_from_source(create_source(statement, likelihood=""), DATA)
    problem = derived.list_problems(Stage.OBSERVE)[0]
    assert problem.line == STATEMENT_LINE
    assert any(option in problem.cause for option in cause.split("|"))
    assert not derived.supports_posterior_sbc and not derived.supports_prior_sbc
    with pytest.raises(NotImplementedError):
        derived.load_module().observe(np.random.default_rng(1), {"mu": 0.0, "sigma": 1.0}, DATA)


@pytest.mark.parametrize(
    "blocks",
    [
        {"parameters": "real a;", "statement": "a ~ normal(mean(y), 1);"},
        {"parameters": "real<upper=min(y)> a;"},
        {"transformed_data": "real c = normal_rng(0, 1);", "likelihood": "y ~ normal(mu + c, 1);"},
        {"likelihood": "if (N > 100) y ~ normal(mu, sigma);"},
        {"likelihood": ""},
    ],
)
def test_program_without_forward_simulation_is_refused(derive_from_source, blocks):
    derived = derive_from_source(create_source(**blocks), DATA)
    assert derived.list_problems(Stage.OBSERVE)


def test_flat_priors_are_listed(derive_from_source):
    parameters = (
        "real a; real<lower=0> b; vector[2] part; vector[0] empty; real<lower=0, upper=1> p;"
    )
    derived = derive_from_source(create_source("part[1] ~ std_normal();", parameters), DATA)
    assert derived.flat_parameters == ("a", "b", "part")
    assert derived.problems == () and "TODO" not in derived.source
    assert derived.supports_posterior_sbc and not derived.supports_prior_sbc
    with pytest.raises(FlatPriorError, match="'a' has a flat prior"):
        derived.load_module().prior(np.random.default_rng(1), DATA)


@pytest.mark.parametrize(
    "blocks",
    [
        {"transformed_parameters": "real<lower=0> gap = mu - 1;"},
        {"statement": 'if (mu < 1) reject("too low");'},
        {"functions": 'void check(real x) { if (x < 1) reject(""); }', "statement": "check(mu);"},
        {"likelihood": "y ~ normal(0, mu - 1);"},
    ],
)
def test_rejection_truncates_the_prior(derive_from_source, blocks):
    draw = derive_from_source(create_source(**blocks), DATA).load_module().draw
    rng = np.random.default_rng(1)
    values = [draw(rng, DATA)[0]["mu"] for _ in range(300)]
    assert min(values) >= 1
    assert stats.kstest(values, stats.truncnorm(1, np.inf).cdf).pvalue > 1e-3


def test_elements_without_a_distribution_stay_fixed(derive_from_source):
    source = create_source(likelihood="y[3:] ~ normal(y[2:N - 1] + 100 + mu, 1e-3);")
    observe = derive_from_source(source, DATA).load_module().observe
    outcomes = observe(np.random.default_rng(1), {"mu": 0.0, "sigma": 1.0}, DATA)
    np.testing.assert_allclose(outcomes["y"], [1, 2, 102, 202], atol=0.01)


def test_reassigned_variable_has_its_value_at_each_statement(derive_from_source):
    statement = "real m = mu; y ~ normal(m, 1e-3); m += 100; x ~ normal(m, 1e-3); m += 100;"
    observe = (
        derive_from_source(create_source(statement, likelihood=""), DATA).load_module().observe
    )
    outcomes = observe(np.random.default_rng(1), {"mu": 1.0, "sigma": 1.0}, DATA)
    np.testing.assert_allclose([outcomes["y"][0], outcomes["x"][0]], [1, 101], atol=0.01)


def test_assignment_inside_a_constant_term_is_kept(derive_from_source):
    likelihood = """real shift = 0; x ~ normal(5, 1e-3);
    if (x[1] > 0) { shift = 100; x[1] ~ normal(0, 1) T[0, ]; x[2] ~ normal(0, 1); }
    y ~ normal(mu + shift, 1e-3);"""
    observe = derive_from_source(create_source(likelihood=likelihood), DATA).load_module().observe
    outcomes = observe(np.random.default_rng(1), {"mu": 1.0, "sigma": 1.0}, DATA)
    np.testing.assert_allclose(outcomes["y"], 101, atol=0.01)


def test_outcomes_default_to_data_with_a_distribution(derive_from_source):
    source = create_source(
        "x ~ normal(0, 1);", transformed_parameters="real held_out = poisson_lpmf(counts | sigma);"
    )
    assert derive_from_source(source, DATA).outcomes == ("x", "y")
    derived = derive_from_source(source, DATA, ["y"])
    assert derived.supports_prior_sbc
    assert list(derived.load_module().draw(np.random.default_rng(1), DATA)[1]) == ["y"]
    assert "not an outcome" in derive_from_source(source, DATA, ["x"]).problems[0].cause
    assert "no distribution" in derive_from_source(source, DATA, ["counts", "y"]).problems[0].cause
    with pytest.raises(InputError, match=r"`outcomes` has 'count'.*Did you mean 'counts'"):
        derive_from_source(source, DATA, ["count"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"N": 4}, "'x' has no value"),
        (DATA | {"x": [1, 2]}, r"'x' has shape \(2,\), but is declared as \(4,\)"),
        (DATA | {"N": 4.5}, "'N' is declared as int"),
        (DATA | {"x": [1, [2, 3], 4, 5]}, "'x' must be a number or a rectangular array"),
    ],
)
def test_data_that_do_not_match(derive_from_source, data, message):
    with pytest.raises(InputError, match=f"The data do not match .*model.stan: {message}"):
        derive_from_source(create_source(likelihood="y ~ normal(mu * x, sigma);"), data)


def test_names_and_comments_do_not_become_python(derive_from_source):
    parameters = "real lambda, lambda_, np, stan, rng, truth, range, y_draws, prior;"
    names = parameters[5:-1].split(", ")
    statement = " ".join(
        f"{name} ~ normal({10 * index}, 1e-3);" for index, name in enumerate(names)
    )
    derived = derive_from_source(
        create_source(f'// """ \x0c raise X\n{statement}', parameters), DATA
    )
    truth, _ = derived.load_module().draw(np.random.default_rng(1), DATA)
    assert [round(truth[name]) for name in names] == list(range(0, 90, 10))


def test_input_past_a_limit_is_refused(derive_from_source):
    with pytest.raises(InputError, match="an expression is too long"):
        derive_from_source(create_source(likelihood=f"y ~ normal({'mu + ' * 5000}0, 1);"), DATA)
    source = """data { int N; vector[N] y; } parameters { real<lower=0, upper=1> p; }
    model { y[2:] ~ normal(p * y[:N - 1], 1); }"""
    derived = derive_from_source(source, {"N": 2000, "y": np.zeros(2000)})
    assert "more than 1000 passes" in derived.problems[0].cause
