"""The row sweep under row shrinkage: each row of B with its lambda.

With T = diag(tau), let V diag(e) Vᵀ = T Aᵀ Sigma⁻¹ A T. In the coordinates Vᵀ T⁻¹ b_j, a row's
entries are independent under both prior and likelihood, so a row costs no matrix algebra.
"""

import numpy as np

from flatrank.regression.bsml.model import (
    BsmlProblem,
    BsmlState,
    compute_residuals,
)
from flatrank.regression.bsml.scales import compute_proposal_ratio, draw_half_cauchy
from flatrank.regression.linear_algebra import kernel, subroutine

_MIN_Z_SQUARED = 6.0
_INFORMED_STEP_COUNT = 3


@subroutine
def diagonalise_factors(state: BsmlState) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return e, the matrix T V that maps rotated coordinates to B, and (A T V)ᵀ Sigma⁻¹."""
    a, tau = state.a, state.tau
    scaled = np.empty(a.shape)
    for k in range(len(a)):
        for h in range(len(tau)):
            scaled[k, h] = a[k, h] * tau[h]
    weighted_loadings = scaled.T @ state.noise.precision
    factor_eigenvalues, eigenvectors = np.linalg.eigh(weighted_loadings @ scaled)
    inverse_transform = np.empty(eigenvectors.shape)
    for h in range(len(tau)):
        factor_eigenvalues[h] = max(factor_eigenvalues[h], 0.0)
        for k in range(len(tau)):
            inverse_transform[h, k] = tau[h] * eigenvectors[h, k]
    return factor_eigenvalues, inverse_transform, eigenvectors.T @ weighted_loadings


@kernel
def sweep_rows(rng: np.random.Generator, problem: BsmlProblem, state: BsmlState) -> None:
    """Update each lambda_j with its row of B integrated out, then draw the row.

    Conditional on the row, a small lambda_j stays small for many sweeps. With the row integrated
    out, a predictor enters or leaves the model in one step.
    """
    x, local = problem.x, state.local[0]
    factor_count, row_count = len(state.tau), x.shape[1]
    factor_eigenvalues, inverse_transform, weighted_loadings = diagonalise_factors(state)
    transform = np.empty(inverse_transform.shape)
    for h in range(factor_count):
        for k in range(factor_count):
            transform[h, k] = inverse_transform[h, k] / state.tau[h] ** 2
    rotated_b = state.b.T @ transform
    projected = weighted_loadings @ compute_residuals(problem, state)
    linear_terms, precisions = np.empty(factor_count), np.empty(factor_count)
    for j in range(len(x)):
        for h in range(factor_count):
            product_sum = 0.0
            for i in range(row_count):
                product_sum += x[j, i] * projected[h, i]
            precisions[h] = problem.x_squares[j] * factor_eigenvalues[h]
            linear_terms[h] = product_sum + precisions[h] * rotated_b[j, h]
        local[j] = _redraw_local_scale(rng, local[j], precisions, linear_terms)
        prior_variance = local[j] ** 2
        for h in range(factor_count):
            variance = prior_variance / (1 + prior_variance * precisions[h])
            new_value = variance * linear_terms[h] + np.sqrt(variance) * rng.standard_normal()
            change, rotated_b[j, h] = (
                factor_eigenvalues[h] * (new_value - rotated_b[j, h]),
                new_value,
            )
            for i in range(row_count):
                projected[h, i] -= change * x[j, i]
    np.dot(inverse_transform, rotated_b.T, state.b)
    np.dot(state.b, x, state.scores)


@subroutine
def _redraw_local_scale(
    rng: np.random.Generator, current: float, precisions: np.ndarray, linear_terms: np.ndarray
) -> float:
    """Run Metropolis steps for lambda.

    The likelihood of b is exp(linear_terms b - precisions b² / 2).
    """
    signal = information = 0.0
    for h in range(len(linear_terms)):
        signal += linear_terms[h] ** 2
        information += precisions[h] ** 2
    max_precision = precisions[-1]
    # The prior rarely proposes the scale of the data, so half of the proposals use that scale.
    is_informed = signal > _MIN_Z_SQUARED * max_precision or max_precision > 1
    proposal_scale = np.sqrt((signal + max_precision) / information) if is_informed else 1.0
    for _ in range(_INFORMED_STEP_COUNT if is_informed else 1):
        proposed, odds = draw_half_cauchy(rng), 1.0
        if is_informed:
            proposed *= proposal_scale if rng.random() < 0.5 else 1.0
            odds = (
                compute_proposal_ratio(current, proposal_scale)
                / compute_proposal_ratio(proposed, proposal_scale)
            ) ** 2
        log_ratio = 0.0
        for h in range(len(linear_terms)):
            old, new = 1 + precisions[h] * current**2, 1 + precisions[h] * proposed**2
            odds *= old / new
            log_ratio += linear_terms[h] ** 2 / (old * new)
        log_ratio *= proposed**2 - current**2
        if -2 * rng.standard_exponential() < log_ratio + np.log(odds):
            current = proposed
    return current
