"""Updates of G, A and the global scale, in the coordinates defined in `decomposition`."""

import numpy as np

from flatrank.regression.arrays import copy_matrix, decompose_symmetric, scale_rows, scale_vector
from flatrank.regression.linear_algebra import add_multiple, compute_dot, subroutine
from flatrank.regression.metropolis import (
    accept_proposal,
    compute_cauchy_log_ratio,
    draw_multiplier,
)
from flatrank.regression.noise import draw_signal_loadings
from flatrank.regression.rrr.decomposition import Decomposition
from flatrank.regression.rrr.model import (
    RrrProblem,
    RrrState,
)


@subroutine
def diagonalise_factors(state: RrrState) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the rotation Q of the factors that makes them conditionally independent.

    Return the diagonal of Q A Sigma⁻¹ Aᵀ Qᵀ, Q, and Q A Sigma⁻¹.
    """
    weighted_loadings = state.right @ state.noise.precision
    factor_eigenvalues, rotation = decompose_symmetric(weighted_loadings @ state.right.T)
    return factor_eigenvalues, rotation, rotation @ weighted_loadings


@subroutine
def draw_coordinates(
    rng: np.random.Generator, problem: RrrProblem, state: RrrState, decomposition: Decomposition
) -> np.ndarray:
    """Update the scale with G integrated out, then draw G's coordinates, of shape (k, r)."""
    factor_eigenvalues, rotation, weighted_loadings = diagonalise_factors(state)
    linear_terms = weighted_loadings @ decomposition.projected_y.T
    multiplier, current = (
        1.0,
        compute_log_marginal(linear_terms, factor_eigenvalues, decomposition.eigenvalues, 1.0),
    )
    for _ in range(4):
        factor = draw_multiplier(rng, 0.1, 2.0)
        proposed = compute_log_marginal(
            linear_terms, factor_eigenvalues, decomposition.eigenvalues, multiplier * factor
        )
        log_prior_ratio = compute_cauchy_log_ratio(
            state.scale[0] * multiplier, factor, problem.scale_median
        )
        if accept_proposal(rng, proposed - current + log_prior_ratio):
            multiplier, current = multiplier * factor, proposed
    _multiply_global_scale(state, decomposition, multiplier)
    for h, factor_eigenvalue in enumerate(factor_eigenvalues):
        for m, eigenvalue in enumerate(decomposition.eigenvalues):
            variance = 1 / (1 + factor_eigenvalue * eigenvalue)
            mean = multiplier * linear_terms[h, m] * variance
            linear_terms[h, m] = mean + np.sqrt(variance) * rng.standard_normal()
    return rotation.T @ linear_terms


@subroutine
def draw_loadings(
    rng: np.random.Generator,
    problem: RrrProblem,
    state: RrrState,
    decomposition: Decomposition,
    coordinates: np.ndarray,
) -> None:
    """Draw A, then move it jointly with G's `coordinates` and with the global scale."""
    gram = coordinates @ scale_rows(coordinates.T.copy(), decomposition.eigenvalues)
    loadings = draw_signal_loadings(rng, state.noise, gram, coordinates @ decomposition.projected_y)
    copy_matrix(state.right, loadings)
    _apply_scale_and_shear_moves(rng, coordinates, state.right)
    _redraw_global_scale(rng, problem, state, decomposition, state.right.ravel())


@subroutine
def _apply_scale_and_shear_moves(
    rng: np.random.Generator, coordinates: np.ndarray, right: np.ndarray
) -> None:
    """Shear and rescale the columns of G against the rows of A, with G A fixed."""
    k, r = coordinates.shape
    c = right.shape[1]
    for source in range(k):
        left_norm = compute_dot(coordinates[source], coordinates[source])
        for target in range(k):
            if target == source:
                continue
            precision = left_norm + compute_dot(right[target], right[target])
            linear_term = compute_dot(right[source], right[target]) - compute_dot(
                coordinates[source], coordinates[target]
            )
            shear = linear_term / precision + rng.standard_normal() / np.sqrt(precision)
            add_multiple(coordinates[target], shear, coordinates[source])
            add_multiple(right[source], -shear, right[target])
        right_norm, scale = compute_dot(right[source], right[source]), 1.0
        for _ in range(3):
            new_scale = scale * np.exp(1.7 / np.sqrt(r + c) * rng.standard_normal())
            norm_change = left_norm * (new_scale**2 - scale**2) + right_norm * (
                1 / new_scale**2 - 1 / scale**2
            )
            if accept_proposal(rng, (r - c) * np.log(new_scale / scale) - norm_change / 2):
                scale = new_scale
        scale_vector(coordinates[source], scale)
        scale_vector(right[source], 1 / scale)


@subroutine
def _redraw_global_scale(
    rng: np.random.Generator,
    problem: RrrProblem,
    state: RrrState,
    decomposition: Decomposition,
    loadings: np.ndarray,
) -> None:
    """Redraw the global scale, with its product with the standard normal `loadings` fixed."""
    factor = np.sqrt(compute_dot(loadings, loadings) / (2 * rng.standard_gamma(len(loadings) / 2)))
    if accept_proposal(rng, compute_cauchy_log_ratio(state.scale[0], factor, problem.scale_median)):
        _multiply_global_scale(state, decomposition, factor)
        scale_vector(loadings, 1 / factor)


@subroutine
def _multiply_global_scale(state: RrrState, decomposition: Decomposition, factor: float) -> None:
    state.scale[0] *= factor
    scale_vector(decomposition.eigenvalues, factor * factor)
    scale_vector(decomposition.projected_y.ravel(), factor)


@subroutine
def compute_log_marginal(
    linear_terms: np.ndarray,
    factor_eigenvalues: np.ndarray,
    eigenvalues: np.ndarray,
    multiplier: float,
) -> float:
    """Return the terms of the log likelihood, with G integrated out, that depend on G's prior.

    The global scale is multiplied by `multiplier`.
    """
    twice_log_density, product = 0.0, 1.0
    for h, factor_eigenvalue in enumerate(factor_eigenvalues):
        for m, eigenvalue in enumerate(eigenvalues):
            precision = 1 + multiplier**2 * factor_eigenvalue * eigenvalue
            twice_log_density += (multiplier * linear_terms[h, m]) ** 2 / precision
            product *= precision  # one logarithm for many terms
            if product > 1e150:
                twice_log_density, product = twice_log_density - np.log(product), 1.0
    return (twice_log_density - np.log(product)) / 2
