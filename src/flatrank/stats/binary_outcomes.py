"""Tail probabilities for independent binary outcomes k, whose log odds are known."""

import math

import numpy as np
import scipy  # loads the slow `optimize` on first use
from scipy.special import expit, log_expit, logsumexp

MIN_EXACT_P_VALUE = 1e-12  # the FFT's rounding hides smaller probabilities
_BET_FRACTIONS = 0.99 / 2 ** np.arange(12)


def compute_count_tail(log_odds: np.ndarray, count: int) -> float:
    """Return P(sum(k) >= count), from the product of the generating functions by FFT."""
    probabilities = np.zeros(1 << (len(log_odds) - 1).bit_length())
    probabilities[: len(log_odds)] = expit(log_odds)
    polynomials = np.column_stack([1 - probabilities, probabilities])
    while len(polynomials) > 1:
        size = 2 * polynomials.shape[1]
        spectra = np.fft.rfft(polynomials, size)
        polynomials = np.fft.irfft(spectra[::2] * spectra[1::2], size)
    return float(np.clip(polynomials[0, max(count, 0) :].sum(), MIN_EXACT_P_VALUE, 1))


def bound_score_tail(log_odds: np.ndarray, weights: np.ndarray, score: float) -> float:
    """Return the Chernoff bound on P(sum(weights * (k - P(k = 1))) >= score)."""
    if score <= 0 or not weights.any():
        return 1.0
    log_success, log_failure = log_expit(log_odds), log_expit(-log_odds)
    threshold, scale = score + weights @ expit(log_odds), np.abs(weights).max()

    def compute_log_bound(log_tilt: float) -> float:
        tilt = math.exp(log_tilt) / scale
        return np.logaddexp(log_failure, log_success + tilt * weights).sum() - tilt * threshold

    result = scipy.optimize.minimize_scalar(
        compute_log_bound, bounds=(-12, 6), options={"xatol": 0.01}
    )
    return math.exp(min(result.fun, 0))


def bound_mean_tail(values: np.ndarray, null_mean: float) -> float:
    """Return a p-value against `null_mean` for non-negative `values` with a larger mean.

    Each product of 1 + c * (value / null_mean - 1) has expectation 1 under the null, so Markov's
    inequality applies to their average over c. That holds however skewed the values are.
    """
    log_products = [np.log1p(c * (values / null_mean - 1)).sum() for c in _BET_FRACTIONS]
    return math.exp(-max(logsumexp(log_products) - math.log(len(log_products)), 0))
