"""Three models of N observations with sd 1, whose mean has prior sd 0, 0.3 or 1.

The fixed data select a fault. `factor` multiplies the marginal likelihood of `wide`. `power`
multiplies every log marginal likelihood. `noise` is the sd of a stated error in each.
"""

import numpy as np


def simulate_data(rng, data, prior_sd):
    mean = rng.normal(0, prior_sd)
    return {"mean": mean}, {"y": rng.normal(mean, 1, data["N"])}


def compute_log_marginal(rng, data, prior_sd, factor=1):
    """Omit the terms that all three models share."""
    inflation = 1 + data["N"] * prior_sd**2
    log_value = ((prior_sd * data["y"].sum()) ** 2 / inflation - np.log(inflation)) / 2
    noise = data.get("noise", 0)
    return data.get("power", 1) * log_value + np.log(factor) + rng.normal(0, noise), noise


def draw_null(rng, data):
    return simulate_data(rng, data, 0)


def draw_narrow(rng, data):
    return simulate_data(rng, data, 0.3)


def draw_wide(rng, data):
    return simulate_data(rng, data, 1)


def compute_null(rng, data):
    return compute_log_marginal(rng, data, 0)


def compute_narrow(rng, data):
    return compute_log_marginal(rng, data, 0.3)


def compute_wide(rng, data):
    return compute_log_marginal(rng, data, 1, data.get("factor", 1))
