"""Updates of each predictor's local scale lambda, and of the density parameter."""

import numpy as np

from flatrank.regression.linear_algebra import add_multiple, compute_dot, subroutine
from flatrank.regression.metropolis import (
    accept_proposal,
    compute_cauchy_log_ratio,
    draw_multiplier,
)
from flatrank.regression.rrr.decomposition import Decomposition, decompose_predictors
from flatrank.regression.rrr.factors import compute_log_marginal, diagonalise_factors
from flatrank.regression.rrr.model import (
    RrrProblem,
    RrrState,
    compute_prior_sd,
    compute_relative_sd,
)

BLOCK_SIZE = 24


@subroutine
def draw_local_scales(
    rng: np.random.Generator, problem: RrrProblem, state: RrrState, residuals: np.ndarray
) -> None:
    """Update lambda and G in the rotation where each factor is a separate weighted regression."""
    factor_eigenvalues, rotation, weighted_loadings = diagonalise_factors(state)
    rows = state.left.T @ rotation.T
    _update_local_scales_given_rows(rng, problem, state, rows)
    _redraw_rows(rng, problem, state, rows, factor_eigenvalues, weighted_loadings @ residuals.T)
    np.dot(rotation.T, rows.T, state.left)
    _update_density_with_fixed_sd(rng, problem, state)


@subroutine
def update_density(
    rng: np.random.Generator, problem: RrrProblem, state: RrrState, decomposition: Decomposition
) -> Decomposition:
    """Update the density with G integrated out, and return the matching decomposition."""
    density, scale = state.density[0], state.scale[0]
    factor = draw_multiplier(rng, 0.5, 2.5)
    # Among the horseshoe's small rows, only the product of density and slab width matters.
    scale_factor = 1 / factor if problem.horseshoe and rng.random() < 0.5 else 1.0
    log_ratio = compute_cauchy_log_ratio(density, factor, problem.density_median)
    log_ratio += compute_cauchy_log_ratio(scale, scale_factor, problem.scale_median)
    state.density[0], state.scale[0] = density * factor, scale * scale_factor
    proposed = decompose_predictors(problem, state)
    factor_eigenvalues, _, weighted_loadings = diagonalise_factors(state)
    log_ratio += compute_log_marginal(
        weighted_loadings @ proposed.projected_y.T, factor_eigenvalues, proposed.eigenvalues, 1.0
    )
    log_ratio -= compute_log_marginal(
        weighted_loadings @ decomposition.projected_y.T,
        factor_eigenvalues,
        decomposition.eigenvalues,
        1.0,
    )
    if accept_proposal(rng, log_ratio):
        return proposed
    state.density[0], state.scale[0] = density, scale
    return decomposition


@subroutine
def update_local_scale_block(
    rng: np.random.Generator, problem: RrrProblem, state: RrrState, decomposition: Decomposition
) -> None:
    """Update a block of lambdas with G integrated out.

    Requires p <= n, and invalidates `decomposition`. An effect can move between two collinear
    predictors in one step. Changing a prior variance is a rank-one update of the posterior of B.
    """
    p, block_size = len(state.local), min(len(state.local), BLOCK_SIZE)
    first = int(rng.random() * p)
    factor_eigenvalues, _, weighted_loadings = diagonalise_factors(state)
    linear_terms, k = weighted_loadings @ decomposition.projected_y.T, len(factor_eigenvalues)
    means, covariances = np.zeros((k, block_size)), np.zeros((k, block_size, block_size))
    direction = np.empty(block_size)
    for m, eigenvalue in enumerate(decomposition.eigenvalues):
        for b in range(block_size):
            direction[b] = decomposition.eigenvectors[m, (first + b) % p]
        for h, factor_eigenvalue in enumerate(factor_eigenvalues):
            variance = 1 / (1 + factor_eigenvalue * eigenvalue)
            add_multiple(means[h], variance * linear_terms[h, m], direction)
            for b in range(block_size):
                add_multiple(covariances[h, b], variance * direction[b], direction)

    for b in range(block_size):
        j = (first + b) % p
        initial_sd = compute_relative_sd(problem.horseshoe, state.local[j], state.density[0])
        added_precision, current = (
            0.0,
            0.0,
        )  # to the prior precision of B's row, and to the log density
        for _ in range(3):
            factor = draw_multiplier(rng, 0.5, 3.0)
            sd = compute_relative_sd(problem.horseshoe, state.local[j] * factor, state.density[0])
            proposed_precision, proposed = (initial_sd / sd) ** 2 - 1, k * np.log(initial_sd / sd)
            for h in range(k):
                determinant_ratio = 1 + proposed_precision * covariances[h, b, b]
                proposed -= (
                    np.log(determinant_ratio)
                    + proposed_precision * means[h, b] ** 2 / determinant_ratio
                ) / 2
            if accept_proposal(
                rng, proposed - current + _compute_local_log_ratio(problem, state.local[j], factor)
            ):
                state.local[j], added_precision, current = (
                    state.local[j] * factor,
                    proposed_precision,
                    proposed,
                )
        for h in range(k):
            column = covariances[h, b]
            update_weight = added_precision / (1 + added_precision * column[b])
            add_multiple(means[h], -update_weight * means[h, b], column)
            for later in range(b + 1, block_size):
                add_multiple(covariances[h, later], -update_weight * column[later], column)


@subroutine
def _update_local_scales_given_rows(
    rng: np.random.Generator, problem: RrrProblem, state: RrrState, rows: np.ndarray
) -> None:
    """Update each lambda given its row of G, which mixes well for well-identified rows."""
    k = rows.shape[1]
    for j, sd in enumerate(compute_prior_sd(problem, state)):
        old, factor = state.local[j], np.exp(1.7 / np.sqrt(k) * rng.standard_normal())
        new_sd = state.scale[0] * compute_relative_sd(
            problem.horseshoe, old * factor, state.density[0]
        )
        log_ratio = (
            k * np.log(sd / new_sd)
            + compute_dot(rows[j], rows[j]) * (1 / sd**2 - 1 / new_sd**2) / 2
        )
        if accept_proposal(rng, log_ratio + _compute_local_log_ratio(problem, old, factor)):
            state.local[j] *= factor


@subroutine
def _redraw_rows(
    rng: np.random.Generator,
    problem: RrrProblem,
    state: RrrState,
    rows: np.ndarray,
    factor_eigenvalues: np.ndarray,
    linear_terms: np.ndarray,
) -> None:
    """Propose each lambda from its prior, with its row of G integrated out.

    `linear_terms`, of shape (k, n), is the gradient of the log likelihood with respect to the
    factor scores, divided by the row weights.
    """
    weighted_x, gradient = np.empty(len(state.weights)), np.empty(len(factor_eigenvalues))
    for j, sd in enumerate(compute_prior_sd(problem, state)):
        x = problem.x[j]
        for i in range(len(x)):
            weighted_x[i] = x[i] * state.weights[i]
        x_square_sum = compute_dot(weighted_x, x)
        local = abs(np.tan(np.pi * rng.random()) if problem.horseshoe else rng.standard_normal())
        new_sd = state.scale[0] * compute_relative_sd(problem.horseshoe, local, state.density[0])
        log_ratio = 0.0
        for h, factor_eigenvalue in enumerate(factor_eigenvalues):
            gradient[h] = (
                compute_dot(linear_terms[h], weighted_x)
                + factor_eigenvalue * x_square_sum * rows[j, h]
            )
            old, new = (
                1 + factor_eigenvalue * x_square_sum * sd**2,
                1 + factor_eigenvalue * x_square_sum * new_sd**2,
            )
            log_ratio += gradient[h] ** 2 * (new_sd**2 / new - sd**2 / old) + np.log(old / new)
        if not accept_proposal(rng, log_ratio / 2):
            continue
        state.local[j] = local
        for h, factor_eigenvalue in enumerate(factor_eigenvalues):
            variance = new_sd**2 / (1 + factor_eigenvalue * x_square_sum * new_sd**2)
            new_value = gradient[h] * variance + np.sqrt(variance) * rng.standard_normal()
            add_multiple(linear_terms[h], factor_eigenvalue * (rows[j, h] - new_value), x)
            rows[j, h] = new_value


@subroutine
def _update_density_with_fixed_sd(
    rng: np.random.Generator, problem: RrrProblem, state: RrrState
) -> None:
    """Update the density and the lambdas jointly, with every prior sd fixed."""
    density, p = state.density[0], len(state.local)
    factor = draw_multiplier(rng, 1.5 / np.sqrt(p), 6 / np.sqrt(p))
    log_ratio = compute_cauchy_log_ratio(density, factor, problem.density_median)
    power = (1 + density * factor) / (1 + density)
    new_local = np.empty(p)
    for j, local in enumerate(state.local):
        new_local[j] = local / factor if problem.horseshoe else local**power
        log_ratio += _compute_local_log_ratio(problem, local, new_local[j] / local)
    if accept_proposal(rng, log_ratio if problem.horseshoe else log_ratio + p * np.log(power)):
        state.density[0] *= factor
        for j in range(p):
            state.local[j] = new_local[j]


@subroutine
def _compute_local_log_ratio(problem: RrrProblem, local: float, factor: float) -> float:
    if problem.horseshoe:
        return compute_cauchy_log_ratio(local, factor, 1.0)
    return np.log(factor) - local**2 * (factor**2 - 1) / 2
