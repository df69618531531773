"""Proposals and acceptance ratios that the compiled samplers share."""

import numpy as np

from flatrank.regression.linear_algebra import subroutine


@subroutine
def accept_proposal(rng: np.random.Generator, log_ratio: float) -> bool:
    return rng.standard_exponential() > -log_ratio


@subroutine
def draw_multiplier(rng: np.random.Generator, min_step: float, max_step: float) -> float:
    """Draw a multiplier that is symmetric on the log scale, with a log-uniform step size."""
    return np.exp(min_step * (max_step / min_step) ** rng.random() * rng.standard_normal())


@subroutine
def compute_cauchy_log_ratio(value: float, factor: float, median: float) -> float:
    """Return the log prior ratio, with its Jacobian, of multiplying a half-Cauchy `value`."""
    return np.log(factor * (median**2 + value**2) / (median**2 + (value * factor) ** 2))
