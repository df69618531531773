"""An amortised posterior of a normal mean: fitted once to simulations, then applied to blocks."""

import numpy as np

ROW_COUNT, TRAINING_COUNT = 10, 200_000


def draw(rng, data):
    mu = rng.normal()
    return {"mu": mu}, {"y": rng.normal(mu, 1, ROW_COUNT)}


def train_estimator():
    """Regress the parameter on the data. A real study would load a trained network here."""
    rng = np.random.default_rng(0)
    mu = rng.normal(size=TRAINING_COUNT)
    y = rng.normal(mu[:, None], 1, (TRAINING_COUNT, ROW_COUNT))
    weights = np.linalg.solve(y.T @ y, y.T @ mu)
    return weights, np.std(mu - y @ weights)


WEIGHTS, POSTERIOR_SD = train_estimator()


def fit(rng, datasets, draws):
    means = np.array([data["y"] for data in datasets]) @ WEIGHTS
    return {"mu": rng.normal(means[:, None, None], POSTERIOR_SD, (len(datasets), 1, draws))}
