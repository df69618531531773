"""A Gibbs sampler for a normal's mean and precision."""

import numpy as np


def draw(rng, data):
    mu, precision = rng.normal(), rng.gamma(3, 1 / 3)
    return {"mu": mu, "precision": precision}, {"y": rng.normal(mu, precision**-0.5, data["N"])}


def fit(rng, data, draws, chains=2, warmup=20):
    y = data["y"]
    mu, kept = rng.normal(size=chains), []
    for _ in range(warmup + draws):
        squares = ((y - mu[:, None]) ** 2).sum(axis=1)
        precision = rng.gamma(3 + len(y) / 2, 1 / (3 + squares / 2))
        certainty = 1 + len(y) * precision
        mu = rng.normal(precision * y.sum() / certainty, certainty**-0.5)
        kept.append([mu, precision])
    mu, precision = np.transpose(kept[warmup:], (1, 2, 0))
    return {"mu": mu, "precision": precision}
