import numpy as np
from scipy.special import log_ndtr


def compute_no_effect(rng, data):
    """Return the log marginal likelihood of no_effect.stan."""
    return -(data["y"] @ data["y"] + data["N"] * np.log(2 * np.pi)) / 2


def compute_positive_effect(rng, data):
    """Return the log marginal likelihood of positive_effect.stan."""
    prior_precision = 0.5**-2
    precision = prior_precision + data["N"]
    z_score = data["y"].sum() / np.sqrt(precision)
    log_two_sided_factor = (np.log(prior_precision / precision) + z_score**2) / 2
    return compute_no_effect(rng, data) + log_two_sided_factor + np.log(2) + log_ndtr(z_score)
