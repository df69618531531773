"""Joint updates of several outlier indicators in a row, with its weight integrated out.

With strongly correlated outcomes, a low row weight or any of several outlier patterns can explain
an extreme row, and updates of single cells or pairs do not move between these modes.
"""

import math

import numpy as np

from flatrank.regression.linear_algebra import (
    compute_dot,
    factorise_cholesky,
    solve_lower,
    solve_lower_transposed,
    subroutine,
)
from flatrank.regression.metropolis import (
    accept_proposal,
)
from flatrank.regression.rrr.model import RrrProblem, RrrState

_PROPOSAL_COUNT, _MAX_FLIP_COUNT = 4, 4
_MIN_SQUARED_DISTANCE = 12.0  # a row is extreme above this plus 3 per outcome


@subroutine
def update_outlier_patterns(
    rng: np.random.Generator, problem: RrrProblem, state: RrrState, residuals: np.ndarray
) -> None:
    """Update the outlier pattern of each extreme row, and `residuals` to match."""
    n, c = residuals.shape
    # Residuals of the observed values, so that row selection is independent of the indicators.
    errors = np.zeros((n, c))
    for i in range(n):
        for j, value in enumerate(problem.y[i]):
            if not np.isnan(value):
                errors[i, j] = value - (state.imputed_y[i, j] - residuals[i, j])
    gradients = errors @ state.noise.precision
    for i in range(n):
        if compute_dot(gradients[i], errors[i]) > _MIN_SQUARED_DISTANCE + 3 * c:
            _update_row_pattern(rng, problem, state, i, errors[i], residuals[i])


@subroutine
def _update_row_pattern(
    rng: np.random.Generator,
    problem: RrrProblem,
    state: RrrState,
    i: int,
    errors: np.ndarray,
    residuals: np.ndarray,
) -> None:
    observed, row, c = problem.y[i], state.imputed_y[i], len(errors)
    is_latent, outlier_weights = np.empty(c, np.bool_), np.ones(c)
    for j in range(c):
        is_latent[j] = row[j] != observed[j]
        if not np.isnan(observed[j]):
            outlier_weights[j] = (
                problem.outlier_density[i, j] * state.outlier_rate[0] / (1 - state.outlier_rate[0])
            )
    current = _marginalise_latent_cells(rng, state, errors, outlier_weights, is_latent)[0]
    for _ in range(_PROPOSAL_COUNT if np.isfinite(current) else 0):
        pattern = is_latent.copy()
        for _ in range(1 + int(rng.random() * _MAX_FLIP_COUNT)):
            j = int(rng.random() * c)
            pattern[j] = np.isnan(observed[j]) or not pattern[j]
        proposed, new_residuals = _marginalise_latent_cells(
            rng, state, errors, outlier_weights, pattern
        )
        if accept_proposal(rng, proposed - current):
            current, is_latent = proposed, pattern
            for j in range(c):
                row[j] = row[j] - residuals[j] + new_residuals[j] if is_latent[j] else observed[j]
                residuals[j] = new_residuals[j]


@subroutine
def _marginalise_latent_cells(
    rng: np.random.Generator,
    state: RrrState,
    errors: np.ndarray,
    outlier_weights: np.ndarray,
    is_latent: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Return the row's log density with the `is_latent` cells integrated out, and new residuals."""
    new_residuals, latent_indices, latent_count = errors.copy(), np.empty(len(errors), np.int64), 0
    for j in range(len(errors)):
        if is_latent[j]:
            new_residuals[j], latent_indices[latent_count], latent_count = 0.0, j, latent_count + 1
    lower, latent_values = np.empty((latent_count, latent_count)), np.empty(latent_count)
    for a in range(latent_count):
        latent_values[a] = -compute_dot(state.noise.precision[latent_indices[a]], new_residuals)
        for b in range(latent_count):
            lower[a, b] = state.noise.precision[latent_indices[a], latent_indices[b]]
    if not factorise_cholesky(lower):
        return -np.inf, new_residuals
    solve_lower(lower, latent_values)
    distance, nu, inlier_count = (
        -compute_dot(latent_values, latent_values),
        state.nu[0],
        len(errors) - latent_count,
    )
    for j, error in enumerate(new_residuals):
        distance += error * compute_dot(state.noise.precision[j], new_residuals)
    shape, scale_sum = (nu + inlier_count) / 2, nu + max(distance, 0.0)
    log_density = math.lgamma(shape) - shape * np.log(scale_sum) - inlier_count / 2 * np.log(np.pi)
    scale = np.sqrt(scale_sum / (2 * rng.standard_gamma(shape)))
    for a in range(latent_count):
        log_density += np.log(outlier_weights[latent_indices[a]] / lower[a, a])
        latent_values[a] += scale * rng.standard_normal()
    solve_lower_transposed(lower, latent_values)
    for a in range(latent_count):
        new_residuals[latent_indices[a]] = latent_values[a]
    return log_density, new_residuals
