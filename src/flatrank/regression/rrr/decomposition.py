"""The regression in the coordinates where its predictors are orthogonal.

Given the row weights and each predictor's prior sd, G = diag(sd) B with B standard normal. Along
the principal directions of the scaled predictors, B's coordinates are still standard normal, and
the likelihood separates them. There are at most min(n, p) such directions, and neither
collinearity nor p > n makes them harder to sample.
"""

from typing import NamedTuple

import numpy as np

from flatrank.regression.arrays import (
    copy_matrix,
    decompose_symmetric,
    draw_normal_matrix,
    scale_rows,
    scale_vector,
)
from flatrank.regression.linear_algebra import add_multiple, compute_dot, subroutine
from flatrank.regression.rrr.model import INTERCEPT_SD, RrrProblem, RrrState, compute_prior_sd

_MIN_RELATIVE_EIGENVALUE = 1e-13  # smaller eigenvalues are rounding error


class Decomposition(NamedTuple):
    eigenvalues: np.ndarray  # (r,): the sum of squares of the predictors along each direction
    projected_y: np.ndarray  # (r, c): their products with the outcomes
    whitened_y: np.ndarray  # (c, n)
    # The directions are the rows of `eigenvectors`, or of `eigenvectors @ scaled_x.T` if p > n.
    eigenvectors: np.ndarray
    scaled_x: np.ndarray
    initial_scale: float  # the global scale in `scaled_x`


@subroutine
def decompose_predictors(problem: RrrProblem, state: RrrState) -> Decomposition:
    p, n = problem.x.shape
    scaled_x = _whiten_columns(
        scale_rows(problem.x, compute_prior_sd(problem, state)), state.weights
    )
    outcomes = _whiten_columns(state.imputed_y.T.copy(), state.weights)
    if p <= n:
        eigenvalues, eigenvectors = decompose_symmetric(scaled_x @ scaled_x.T)
        projected_y = eigenvectors @ (scaled_x @ outcomes.T)
    else:
        eigenvalues, eigenvectors = decompose_symmetric(scaled_x.T @ scaled_x)
        for m in range(n):
            scale_vector(
                eigenvectors[m],
                eigenvalues[m] ** -0.5
                if eigenvalues[m] > _MIN_RELATIVE_EIGENVALUE * eigenvalues[-1]
                else 0.0,
            )
        projected_y = scale_rows(eigenvectors @ outcomes.T, eigenvalues)
    return Decomposition(eigenvalues, projected_y, outcomes, eigenvectors, scaled_x, state.scale[0])


@subroutine
def compute_influences(state: RrrState, decomposition: Decomposition) -> np.ndarray:
    """Return the derivative of `projected_y` with respect to each row of Y, of shape (n, r).

    Valid only until the global scale changes.
    """
    if len(decomposition.scaled_x) <= len(state.weights):
        directions = decomposition.eigenvectors @ decomposition.scaled_x
    else:
        directions = scale_rows(decomposition.eigenvectors, decomposition.eigenvalues)
    sqrt_weights, centring_factor = np.sqrt(state.weights), _compute_centring_factor(state.weights)
    influence = np.empty((len(sqrt_weights), len(directions)))
    for m in range(len(directions)):
        centre = centring_factor * compute_dot(directions[m], sqrt_weights)
        for i, sqrt_weight in enumerate(sqrt_weights):
            influence[i, m] = sqrt_weight * (directions[m, i] - sqrt_weight * centre)
    return influence


@subroutine
def refresh_outcomes(state: RrrState, decomposition: Decomposition, influence: np.ndarray) -> None:
    """Update `decomposition` after cells of Y have changed."""
    outcomes = _whiten_columns(state.imputed_y.T.copy(), state.weights)
    np.dot(influence.T, state.imputed_y, decomposition.projected_y)
    copy_matrix(decomposition.whitened_y, outcomes)


@subroutine
def compute_whitened_residuals(
    state: RrrState, decomposition: Decomposition, coordinates: np.ndarray
) -> np.ndarray:
    """Return the residuals given G's `coordinates`, with i.i.d. columns: (c, n)."""
    scale_ratio = state.scale[0] / decomposition.initial_scale
    if len(decomposition.scaled_x) <= len(state.weights):
        scores = coordinates @ decomposition.eigenvectors @ decomposition.scaled_x
        scale_vector(scores.ravel(), -scale_ratio)
    else:
        scores = coordinates @ scale_rows(decomposition.eigenvectors, decomposition.eigenvalues)
        scale_vector(scores.ravel(), -1 / scale_ratio)
    residuals = state.right.T @ scores
    add_multiple(residuals.ravel(), 1.0, decomposition.whitened_y.ravel())
    return residuals


@subroutine
def restore_weights(
    rng: np.random.Generator,
    problem: RrrProblem,
    state: RrrState,
    decomposition: Decomposition,
    coordinates: np.ndarray,
) -> None:
    """Set G from `coordinates`, of shape (k, r). Its null-space part is drawn from the prior."""
    k, p = state.left.shape
    if p <= problem.x.shape[1]:
        standard = coordinates @ decomposition.eigenvectors
    else:
        standard = draw_normal_matrix(rng, k, p)
        excess = standard @ decomposition.scaled_x @ decomposition.eigenvectors.T
        add_multiple(excess.ravel(), -1.0, coordinates.ravel())
        add_multiple(
            standard.ravel(),
            -1.0,
            (excess @ decomposition.eigenvectors @ decomposition.scaled_x.T).ravel(),
        )
    for j, sd in enumerate(compute_prior_sd(problem, state)):
        for factor in range(k):
            state.left[factor, j] = standard[factor, j] * sd


@subroutine
def _whiten_columns(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Transform `columns` in place so that rows are i.i.d. with the intercept integrated out."""
    sqrt_weights, centring_factor = np.sqrt(weights), _compute_centring_factor(weights)
    for index in range(len(columns)):
        column = columns[index]
        centre = centring_factor * compute_dot(column, weights)
        for i in range(len(column)):
            column[i] = sqrt_weights[i] * (column[i] - centre)
    return columns


@subroutine
def _compute_centring_factor(weights: np.ndarray) -> float:
    total_weight = weights.sum()
    return (1 - (1 + INTERCEPT_SD**2 * total_weight) ** -0.5) / total_weight
