"""The size of an error in a Bayes factor, and the smallest one that a study would detect."""

import math
from typing import NamedTuple

import numpy as np
import scipy  # loads the slow `optimize` on first use
from scipy.special import expit, log_expit, ndtr, ndtri

from flatrank.stats.model_probabilities import MAX_LOG_ODDS, ProbabilityTestInput
from flatrank.stats.power import find_min_detectable_error

_MAX_SHIFT = 2 * MAX_LOG_ODDS
_INTERVAL_Z = 1.96


class FactorEstimate(NamedTuple):
    """The log of computed over correct odds, with a 95% interval. Any of them can be infinite."""

    log_factor: float
    lower: float
    upper: float


def estimate_log_factor(inputs: ProbabilityTestInput) -> FactorEstimate:
    """Return the maximum likelihood estimate of a constant error, and its score interval."""
    true_count = inputs.is_true.sum()

    def solve_shift(z_score: float) -> float:
        def compute_excess(shift: float) -> float:
            fitted = expit(inputs.log_odds - shift)
            return fitted.sum() - true_count - z_score * math.sqrt(fitted @ (1 - fitted))

        if true_count == 0 and z_score <= 0:
            return math.inf
        if true_count == len(inputs.is_true) and z_score >= 0:
            return -math.inf
        lower, upper = inputs.log_odds.min() - 20, inputs.log_odds.max() + 20
        return scipy.optimize.brentq(compute_excess, lower, upper, xtol=1e-6)

    return FactorEstimate(*map(solve_shift, (0, _INTERVAL_Z, -_INTERVAL_Z)))


def estimate_prior_log_factor(inputs: ProbabilityTestInput, prior_probability: float) -> float:
    """Return the constant error whose removal makes the mean probability equal the prior."""
    return scipy.optimize.brentq(
        lambda shift: expit(inputs.log_odds - shift).mean() - prior_probability,
        -_MAX_SHIFT,
        _MAX_SHIFT,
    )


def estimate_slope(inputs: ProbabilityTestInput) -> tuple[float, float]:
    """Return the slope of a logistic regression on the log odds: under 1 if they are extreme.

    The second value is the approximate p-value of the likelihood ratio against a slope of 1.
    """
    signs = np.where(inputs.is_true, 1, -1)
    design = np.column_stack([signs, signs * inputs.log_odds])

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        margins = design @ coefficients
        return -log_expit(margins).sum(), -expit(-margins) @ design

    fit = scipy.optimize.minimize(compute_loss, np.zeros(2), jac=True)
    intercept = np.clip(-estimate_log_factor(inputs).log_factor, -_MAX_SHIFT, _MAX_SHIFT)
    deviance = 2 * max(compute_loss(np.array([intercept, 1]))[0] - fit.fun, 0)
    return float(fit.x[1]), float(2 * ndtr(-math.sqrt(deviance)))


def compute_detectable_factor(inputs: ProbabilityTestInput, level: float) -> float | None:
    """Return the constant factor that the count test at `level` finds in either direction.

    The computed probabilities stand in for the correct ones. Return None if the factor is too
    large to search for.
    """
    sd = math.sqrt(inputs.variances.sum()) + 1e-9

    def compute_power(log_odds: np.ndarray, log_factor: float) -> float:
        computed = expit(log_odds + log_factor - inputs.standard_errors)
        excess = computed.sum() - expit(log_odds).sum() - inputs.lost_count - 0.5
        return ndtr((excess + ndtri(level / 2) * math.sqrt(computed @ (1 - computed))) / sd)

    log_factor = find_min_detectable_error(
        lambda error: min(compute_power(sign * inputs.log_odds, error) for sign in (1, -1))
    )
    return None if log_factor is None else math.exp(log_factor)
