"""Derived simulators and `accept`, against distributions that are known in closed form."""

import numpy as np
import pytest
from scipy import stats
from stan_studies import assess_stan_study, read_stan_study
from support import assess_code

from flatrank.backends.registry import get_backend
from flatrank.core.errors import InputError
from flatrank.core.types import FitError
from flatrank.simulators.factory import create_simulator, load_constant_data

NORMAL_MEAN = """
data {{ int N; vector{bounds}[N] y; }}
parameters {{ real mu; }}
model {{ {prior} y ~ normal(mu, 1); }}
"""
ROW_EFFECTS = """
data { int N, K; vector[N] y; vector[K] offsets; }
parameters { real mu; vector[N] theta; }
transformed parameters { vector[N] residual = y - theta; }
model { theta ~ normal(mu + sum(offsets), 1); y ~ normal(theta, 1); }
"""
ROW_DATA = {"N": 2, "K": 2, "y": [3.0, 5.0], "offsets": [1.0, -1.0]}
# With mu ~ normal(0, 1) and y ~ normal(mu, 1), this is the distribution of mu given y > 0.
ACCEPTED_MU = stats.skewnorm(1)


def simulate_datasets(study, directory, count):
    fixed_data = load_constant_data(study, study.data)
    sampler = get_backend(study.backend).create_sampler(study, fixed_data, directory)
    simulator = create_simulator(study, fixed_data, sampler, directory)
    return [simulator.simulate(np.random.default_rng(i), i) for i in range(count)]


@pytest.mark.parametrize(
    ("prior", "bounds", "uses_accept"),
    [("mu ~ normal(0, 1);", "", True), ("", "", True), ("", "<lower=0>", False)],
    ids=["prior", "posterior", "posterior with declared bounds"],
)
def test_rejection_draws_the_truth_again(tmp_path, prior, bounds, uses_accept):
    (tmp_path / "accept.py").write_text("def accept(data):\n    return data['y'][-1] > 0\n")
    keys = {"accept": f"{tmp_path}/accept.py:accept"} if uses_accept else {}
    source = NORMAL_MEAN.format(prior=prior, bounds=bounds)
    study = read_stan_study(tmp_path, source, data={"N": 1, "y": [0.0]}, **keys)
    datasets = simulate_datasets(study, tmp_path, 381)
    mu = [truth["mu"] for truth, _ in datasets]
    assert all(data["y"][-1] > 0 for _, data in datasets)
    assert stats.kstest(mu, ACCEPTED_MU.cdf).pvalue > 0.001
    assert stats.kstest(mu, stats.norm.cdf).pvalue < 1e-9


def test_new_rows_get_their_own_parameters(tmp_path):
    study = read_stan_study(tmp_path, ROW_EFFECTS, data=ROW_DATA)
    truths, datasets = zip(*simulate_datasets(study, tmp_path, 381), strict=True)
    mu, theta = (np.array([truth[name] for truth in truths]) for name in ("mu", "theta"))
    y = np.array([data["y"] for data in datasets])
    # `offsets` has as many elements as there are rows, but is not declared with them.
    assert (truths[0].keys(), datasets[0].keys()) == ({"mu", "theta"}, {"y", "N"})
    assert datasets[0]["N"] == 4 and (y[:, :2] == ROW_DATA["y"]).all()
    for standardised in mu - 4, theta[:, 2:] - mu[:, None], y[:, 2:] - theta[:, 2:]:
        assert stats.kstest(standardised.ravel(), stats.norm.cdf).pvalue > 0.001


def test_posterior_study_with_row_parameters_passes(tmp_path):
    assessment = assess_stan_study(tmp_path, ROW_EFFECTS, observed=ROW_DATA, simulations=100)
    assert assessment.verdict == "pass"
    assert {"mu", "theta[1]", "theta[4]", "residual[4]", "lp__"} <= set(assessment.names)


def test_derived_simulator_reveals_a_failing_sampler(tmp_path):
    """Chains that never leave their initial values, with the rules for convergence turned off."""
    source = NORMAL_MEAN.format(prior="mu ~ normal(0, 1);", bounds="")
    sampler = {"iter_warmup": 0, "adapt_engaged": False, "step_size": 1e-6, "max_treedepth": 1}
    keys = {"data": {"N": 5}, "simulations": 60, "protocol": {"independent": True}}
    assert assess_stan_study(tmp_path, source, sampler=sampler, **keys).verdict == "fail"


def test_truth_that_rounds_to_its_bound_is_a_simulator_failure(tmp_path):
    source = """
    data { real y; } parameters { real<lower=0> rate; }
    model { rate ~ gamma(0.005, 1); y ~ normal(rate, 1); }
    """
    with pytest.raises(FitError, match="the true 'rate' rounds to its bound"):
        simulate_datasets(read_stan_study(tmp_path, source), tmp_path, 500)


PYTHON_MODEL = """
def draw(rng, data):
    mu = rng.normal()
    return {"mu": mu}, {"y": rng.normal(mu, 1)}
def fit(rng, data, draws):
    assert data["y"] > 0
    return {"mu": rng.normal(data["y"] / 2, 0.5**0.5, (2, draws))}
def accept(data):
    return %s
"""


def test_accept_applies_to_any_simulator(tmp_path):
    accept = f"{tmp_path}/model.py:accept"
    assessment = assess_code(tmp_path, PYTHON_MODEL % "data['y'] > 0", accept=accept)
    assert assessment.verdict == "pass" and set(assessment.records["status"]) == {"ok"}


def test_accept_that_is_never_true_is_named(tmp_path):
    records = assess_code(
        tmp_path, PYTHON_MODEL % "False", accept=f"{tmp_path}/model.py:accept"
    ).records
    assert "1,000 draws in a row were rejected: model.py:accept" in records["reason"][0]


def test_accept_must_return_a_boolean(tmp_path):
    with pytest.raises(InputError, match="must return True or False, not None"):
        assess_code(tmp_path, PYTHON_MODEL % "None", accept=f"{tmp_path}/model.py:accept")
