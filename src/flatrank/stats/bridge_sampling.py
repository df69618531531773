"""The normalising constant of a density, by bridge sampling (Meng and Wong 1996).

The proposal is a normal distribution that is fitted to the first half of each chain. The second
half and as many draws from the proposal give the estimate. Its standard error is that of
Frühwirth-Schnatter (2004), as Gronau et al. (2017) describe it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from flatrank.stats.convergence import compute_ess

_MAX_ITERATION_COUNT, _TOLERANCE = 1000, 1e-8
_MIN_SHRINKAGE = 1e-9  # keeps the proposal's covariance positive definite


class LogEstimate(NamedTuple):
    """An estimate on the log scale, and its standard error on that scale."""

    value: float
    standard_error: float


_NO_ESTIMATE = LogEstimate(math.nan, math.inf)


def estimate_log_constant(
    draws: np.ndarray,
    log_densities: np.ndarray,
    compute_log_densities: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> LogEstimate:
    """Return the log of the integral of a density over all real coordinates.

    `draws` has shape (chain, draw, coordinate), and `log_densities` has shape (chain, draw).
    `compute_log_densities` takes an array of shape (point, coordinate). The standard error is
    infinite if no estimate is possible.
    """
    half_count, dimension = draws.shape[1] // 2, draws.shape[2]
    fitted = draws[:, :half_count].reshape(-1, dimension)
    held_out, log_densities = draws[:, half_count:], log_densities[:, half_count:]
    if len(fitted) < 2 or not np.isfinite(draws).all() or not np.ptp(fitted, axis=0).all():
        return _NO_ESTIMATE
    mean, cholesky_factor = fitted.mean(axis=0), _fit_cholesky_factor(fitted)
    log_scale = np.log(cholesky_factor.diagonal()).sum() + dimension * math.log(2 * math.pi) / 2

    def compute_proposal_log_densities(standardized: np.ndarray) -> np.ndarray:
        return -np.vecdot(standardized, standardized) / 2 - log_scale

    noise = rng.standard_normal((log_densities.size, dimension))
    proposal_ratios = compute_log_densities(mean + noise @ cholesky_factor.T)
    proposal_ratios = proposal_ratios - compute_proposal_log_densities(noise)
    standardized = (held_out - mean) @ np.linalg.inv(cholesky_factor).T
    return _solve_bridge(
        log_densities - compute_proposal_log_densities(standardized), proposal_ratios
    )


def _fit_cholesky_factor(points: np.ndarray) -> np.ndarray:
    """Shrink the covariance towards its diagonal, more so with few points per coordinate."""
    point_count, dimension = points.shape
    covariance = np.atleast_2d(np.cov(points, rowvar=False))
    shrinkage = np.clip((dimension / point_count) ** 2, _MIN_SHRINKAGE, 1)
    diagonal = np.diag(covariance.diagonal())
    return np.linalg.cholesky((1 - shrinkage) * covariance + shrinkage * diagonal)


@np.errstate(all="ignore")
def _solve_bridge(posterior_ratios: np.ndarray, proposal_ratios: np.ndarray) -> LogEstimate:
    """Iterate to the optimal bridge. The arguments are logs of target over proposal density."""
    log_constant = float(np.median(posterior_ratios))
    for _ in range(_MAX_ITERATION_COUNT):
        proposal_terms = 1 / (1 + np.exp(log_constant - proposal_ratios))
        posterior_terms = 1 / (1 + np.exp(posterior_ratios - log_constant))
        step = float(np.log(proposal_terms.mean() / posterior_terms.mean()))
        if not math.isfinite(step):
            return _NO_ESTIMATE
        log_constant += step
        if abs(step) < _TOLERANCE:
            break
    else:
        return _NO_ESTIMATE
    ess = np.fmin(compute_ess(posterior_terms[None])[0], posterior_terms.size)
    variance = proposal_terms.var() / proposal_terms.mean() ** 2 / proposal_terms.size
    variance += posterior_terms.var() / posterior_terms.mean() ** 2 / ess
    return LogEstimate(log_constant, math.sqrt(variance))
