"""Normal means with a conjugate posterior, and options that inject known faults."""

import ctypes
import faulthandler
import os
import time
from pathlib import Path

import numpy as np


def prior(rng, data):
    return {"mu": rng.normal(size=data.get("K", 2))}


def observe(rng, truth, data):
    return {"y": rng.normal(truth["mu"], 1, (data.get("N", 3), len(truth["mu"])))}


def draw(rng, data):
    truth = prior(rng, data)
    return truth, observe(rng, truth, data)


def fit(rng, data, draws, shift=0, width=1, skip=0, chains=2, rho=0, fault=None, above=-np.inf):
    y = data["y"][skip:]
    mean, sd = y.sum(axis=0) / (len(y) + 1), (len(y) + 1) ** -0.5
    noise = rng.normal(size=(chains, draws, y.shape[1]))
    for index in range(1, draws if rho else 0):
        noise[:, index] = rho * noise[:, index - 1] + np.sqrt(1 - rho**2) * noise[:, index]
    mu = mean + sd * (shift + width * noise)
    if counter_file := os.environ.get("FIT_COUNTER_FILE"):
        with Path(counter_file).open("a") as file:
            file.write(".")
    if fault and data["y"][0, 0] > above:
        FAULTS[fault](mu)
    return {"mu": mu}


def raise_error(mu):
    raise ValueError("no start was found")


FAULTS = {
    "throw": raise_error,
    "hang": lambda mu: time.sleep(600),
    "slow": lambda mu: time.sleep(0.05),
    "segfault": lambda mu: (faulthandler.disable(), ctypes.string_at(0)),
    "stuck": lambda mu: np.copyto(mu, mu[:1, :1].copy()),
    "stuck_apart": lambda mu: np.copyto(mu, mu[:, :1].copy()),
    "apart": lambda mu: np.add(mu[0], 3, out=mu[0]),
    "nan": lambda mu: np.copyto(mu[:, 3, 1], np.nan),
}
