"""Simulators of the programs in this directory."""

import numpy as np


def draw_item_response(rng, data):
    ability, difficulty = rng.normal(size=data["P"]), rng.normal(0, 1.5, data["I"])
    discrimination = rng.lognormal(0, 0.3, data["I"])
    logit = discrimination * (ability[:, None] - difficulty)
    truth = {"ability": ability, "difficulty": difficulty, "discrimination": discrimination}
    return truth, {"correct": rng.binomial(1, 1 / (1 + np.exp(-logit)))}


def draw_autoregression(rng, data):
    intercept, beta = rng.normal(0, 2), rng.normal(0, 0.5, data["K"])
    phi, sigma = rng.beta(2, 4), rng.gamma(6, 1 / 4)
    design = rng.normal(size=(data["T"], data["K"]))
    y = rng.normal(intercept + design @ beta, sigma)
    for t in range(1, data["T"]):
        y[t] += phi * y[t - 1]
    return {"intercept": intercept, "beta": beta, "phi": phi, "sigma": sigma}, {"X": design, "y": y}


def draw_bimodal(rng, data):
    x = rng.normal(0.5, 2)
    return {"x": x}, {"y": rng.normal(x**2, 1, 5)}
