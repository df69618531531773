"""Conjugate Stan programs, each with a simulator and its log marginal likelihood in closed form."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from flatrank.backends.registry import get_stan_backend
from flatrank.backends.stan.bridge import BridgeEstimator
from flatrank.study.loading import read_study


class ConjugateModel(NamedTuple):
    source: str
    simulate_data: Callable
    compute_log_marginal: Callable


def simulate_regression(rng):
    x = rng.normal(size=(20, 1)) + 0.5 * rng.normal(size=(20, 5))
    sigma = np.sqrt(2 / rng.gamma(3))
    return {"x": x, "y": rng.normal(x @ rng.normal(0, sigma, 5), sigma)}


def compute_regression_marginal(data):
    shape = 2 / 3 * (np.eye(20) + data["x"] @ data["x"].T)
    return stats.multivariate_t.logpdf(data["y"], shape=shape, df=6)


def compute_poisson_marginal(data):
    total, shape, rate = data["y"].sum(), 3, 0.5
    log_posterior_constant = special.gammaln(shape + total) - (shape + total) * np.log(rate + 8)
    log_prior_constant = special.gammaln(shape) - shape * np.log(rate)
    return log_posterior_constant - log_prior_constant - special.gammaln(data["y"] + 1).sum()


CONJUGATE_MODELS = {
    "gamma_poisson": ConjugateModel(
        """data { array[8] int y; }
        parameters { real<lower=0> rate; }
        model { rate ~ gamma(3, 0.5); y ~ poisson(rate); }""",
        lambda rng: {"y": rng.poisson(rng.gamma(3, 2), 8)},
        compute_poisson_marginal,
    ),
    "dirichlet_multinomial": ConjugateModel(
        """data { array[4] int y; }
        parameters { simplex[4] theta; }
        model { theta ~ dirichlet([1, 2, 3, 4]'); y ~ multinomial(theta); }""",
        lambda rng: {"y": rng.multinomial(30, rng.dirichlet([1, 2, 3, 4]))},
        lambda data: stats.dirichlet_multinomial.logpmf(data["y"], [1, 2, 3, 4], 30),
    ),
    "normal_inverse_gamma": ConjugateModel(
        """data { matrix[20, 5] x; vector[20] y; }
        parameters { vector[5] beta; real<lower=0> variance; }
        model {
          variance ~ inv_gamma(3, 2);
          beta ~ normal(0, sqrt(variance));
          y ~ normal(x * beta, sqrt(variance));
        }""",
        simulate_regression,
        compute_regression_marginal,
    ),
}


def create_bridge_estimator(directory, source, **keys):
    """Return the estimator that a `models` study would use for the program `source`."""
    (path := directory / "model.stan").write_text(source)
    (directory / "unused.py").write_text("def draw(rng, data): ...")
    item = {"model": str(path), "simulator": f"{directory}/unused.py:draw"}
    study = read_study({"models": [item, item]}, keys).list_member_studies()[0]
    return BridgeEstimator(get_stan_backend(study).create_engine(path, study, directory), study)


def compute_errors(estimator, model, dataset_count):
    """Return the error and the stated standard error of the estimate for each data set."""
    rows = []
    for rng in map(np.random.default_rng, range(dataset_count)):
        data = model.simulate_data(rng)
        estimate = estimator.estimate_marginal(rng, data)
        error = estimate.log_value - model.compute_log_marginal(data)
        rows.append((error, estimate.standard_error))
    return np.transpose(rows)
