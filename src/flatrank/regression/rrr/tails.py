"""Updates of the Student-t tails: nu, and the weight of each row."""

import math

import numpy as np

from flatrank.regression.arrays import scale_vector
from flatrank.regression.linear_algebra import compute_dot, subroutine
from flatrank.regression.metropolis import (
    accept_proposal,
    draw_multiplier,
)
from flatrank.regression.noise import scale_covariance
from flatrank.regression.rrr.model import (
    INTERCEPT_SD,
    NU_RATE,
    RrrState,
)


@subroutine
def draw_weights(
    rng: np.random.Generator, state: RrrState, distances: np.ndarray, min_nu: float
) -> None:
    """Update nu and the scale of Sigma with the row weights integrated out, then the weights."""
    n, c = state.imputed_y.shape
    intercept_distance = (
        compute_dot(state.intercept, state.noise.precision @ state.intercept) / INTERCEPT_SD**2
    )
    nu, scale = state.nu[0], 1.0
    current = _compute_log_density(distances, intercept_distance, c, nu, scale)
    for attempt in range(6):
        if attempt % 2:
            factor, scale_factor = 1.0, draw_multiplier(rng, 1.7 / np.sqrt(n * c), 1.7 / np.sqrt(n))
            new_nu = nu
        else:
            factor = draw_multiplier(rng, min(0.5, 5 / np.sqrt(n)), 2.0)
            new_nu = min_nu + (nu - min_nu) * factor
            # Heavier tails fit the same residuals with a smaller Sigma, in about this ratio.
            scale_factor = ((1 + c / nu) / (1 + c / new_nu)) ** (1 / c)
        proposed = _compute_log_density(
            distances, intercept_distance, c, new_nu, scale * scale_factor
        )
        log_prior_ratio = 2 * np.log(factor) - NU_RATE * (new_nu - nu)
        log_prior_ratio += scale_covariance(state.noise, scale_factor)
        if accept_proposal(rng, proposed - current + log_prior_ratio):
            nu, scale, current = new_nu, scale * scale_factor, proposed
        else:
            scale_covariance(state.noise, 1 / scale_factor)
    state.nu[0] = nu
    scale_vector(state.noise.precision.ravel(), 1 / scale**2)
    for i, distance in enumerate(distances):
        state.weights[i] = 2 * rng.standard_gamma((nu + c) / 2) / (nu + distance / scale**2)


@subroutine
def _compute_log_density(
    distances: np.ndarray, intercept_distance: float, c: int, nu: float, scale: float
) -> float:
    """Return the log density of the residuals and the intercept, with Sigma times scale²."""
    log_sum = 0.0
    for distance in distances:
        log_sum += np.log1p(distance / (nu * scale**2))
    row = math.lgamma((nu + c) / 2) - math.lgamma(nu / 2) - c * np.log(np.sqrt(nu) * scale)
    intercept = -c * np.log(scale) - intercept_distance / (2 * scale**2)
    return len(distances) * row - (nu + c) / 2 * log_sum + intercept
