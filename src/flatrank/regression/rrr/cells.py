"""Gibbs updates of the cellwise outlier indicators, and imputation of outlying and missing cells.

Cells are updated in random pairs, conditional on the other cells of their row and with the row
weight integrated out. Single-cell updates cannot mix when the outcomes sum to a constant.
"""

import math

import numpy as np

from flatrank.regression.linear_algebra import add_multiple, compute_dot, subroutine
from flatrank.regression.rrr.model import INLIER_PRIOR_COUNT, RrrProblem, RrrState


@subroutine
def draw_cells(
    rng: np.random.Generator, problem: RrrProblem, state: RrrState, residuals: np.ndarray
) -> np.ndarray:
    """Update every cell and the outlier rate. Return each row's squared Mahalanobis distance."""
    n, c = residuals.shape
    gradients, distances = residuals @ state.noise.precision, np.empty(n)
    for i in range(n):
        distances[i] = compute_dot(gradients[i], residuals[i])
    order = np.arange(c)
    for last in range(c - 1, 0, -1):
        swap_index = int(rng.random() * (last + 1))
        order[last], order[swap_index] = order[swap_index], order[last]
    for first in range(0, c, 2):
        second = order[first + 1] if first + 1 < c else order[first]
        _draw_pair(rng, problem, state, order[first], second, gradients, distances)

    outlier_count, eligible_count = 0, 0
    for i in range(n):
        for j in range(c):
            if problem.outlier_density[i, j] > 0:
                outlier_count, eligible_count = (
                    outlier_count + (state.imputed_y[i, j] != problem.y[i, j]),
                    eligible_count + 1,
                )
    gamma_draw = rng.standard_gamma(1.0 + outlier_count)
    state.outlier_rate[0] = gamma_draw / (
        gamma_draw + rng.standard_gamma(INLIER_PRIOR_COUNT + eligible_count - outlier_count)
    )
    return distances


@subroutine
def _draw_pair(
    rng: np.random.Generator,
    problem: RrrProblem,
    state: RrrState,
    a: int,
    b: int,
    gradients: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Update outcomes `a` and `b` in every row.

    If `a == b`, the second cell is treated as missing and independent of the first.
    """
    y, imputed_y, is_pair = problem.y, state.imputed_y, a != b
    aa, bb, ab = (
        state.noise.precision[a, a],
        state.noise.precision[b, b],
        state.noise.precision[a, b] * is_pair,
    )
    marginal_a, marginal_b = aa - ab * ab / bb, bb - ab * ab / aa  # marginal precisions
    nu, outlier_odds = state.nu[0], state.outlier_rate[0] / (1 - state.outlier_rate[0])
    df = nu + y.shape[1] - 1 - is_pair
    first_constant, second_constant = _compute_t_constant(df), _compute_t_constant(df + 1)
    for i in range(len(y)):
        gradient_a, gradient_b = gradients[i, a], gradients[i, b] * is_pair
        offset_a, offset_b = (
            (gradient_a - ab / bb * gradient_b) / marginal_a,
            (gradient_b - ab / aa * gradient_a) / marginal_b,
        )
        scale_sum = nu + max(distances[i] - offset_a * gradient_a - offset_b * gradient_b, 0.0)
        mean_a, mean_b = imputed_y[i, a] - offset_a, imputed_y[i, b] - offset_b
        offset_a, offset_b = y[i, a] - mean_a, y[i, b] - mean_b if is_pair else np.nan

        outlier_a = 1.0 if np.isnan(offset_a) else outlier_odds * problem.outlier_density[i, a]
        outlier_b = 1.0 if np.isnan(offset_b) else outlier_odds * problem.outlier_density[i, b]
        inlier_a = first_constant * _compute_t_kernel(offset_a, marginal_a, scale_sum, df)
        inlier_b = first_constant * _compute_t_kernel(offset_b, marginal_b, scale_sum, df)
        b_given_a = _compute_t_kernel(
            offset_b + ab / bb * offset_a, bb, scale_sum + marginal_a * offset_a**2, df + 1
        )
        a_latent, a_observed = (
            outlier_a * (outlier_b + inlier_b),
            inlier_a * (outlier_b + second_constant * b_given_a),
        )
        impute_a = rng.random() * (a_latent + a_observed) < a_latent or np.isnan(offset_a)
        b_observed = inlier_b if impute_a else second_constant * b_given_a
        impute_b = rng.random() * (outlier_b + b_observed) < outlier_b

        if impute_a and impute_b:
            offset_a = _draw_t(rng, marginal_a, scale_sum, df)
        elif impute_a:
            offset_a = (
                _draw_t(rng, aa, scale_sum + marginal_b * offset_b**2, df + 1) - ab / aa * offset_b
            )
        if impute_b:
            offset_b = (
                _draw_t(rng, bb, scale_sum + marginal_a * offset_a**2, df + 1) - ab / bb * offset_a
            )
        if impute_a or imputed_y[i, a] != y[i, a]:
            _set_cell(state, gradients, i, a, mean_a + offset_a if impute_a else y[i, a])
        distances[i] = scale_sum - nu + marginal_a * offset_a**2
        if is_pair:
            if impute_b or imputed_y[i, b] != y[i, b]:
                _set_cell(state, gradients, i, b, mean_b + offset_b if impute_b else y[i, b])
            distances[i] += bb * (offset_b + ab / bb * offset_a) ** 2


@subroutine
def _set_cell(state: RrrState, gradients: np.ndarray, row: int, outcome: int, value: float) -> None:
    add_multiple(
        gradients[row], value - state.imputed_y[row, outcome], state.noise.precision[outcome]
    )
    state.imputed_y[row, outcome] = value


@subroutine
def _compute_t_constant(degrees_of_freedom: float) -> float:
    return np.exp(
        math.lgamma((degrees_of_freedom + 1) / 2) - math.lgamma(degrees_of_freedom / 2)
    ) / np.sqrt(np.pi)


@subroutine
def _compute_t_kernel(
    offset: float, precision: float, scale_sum: float, degrees_of_freedom: float
) -> float:
    """Return the unnormalised Student-t density of `offset`, or 0 if it is NaN.

    The squared scale is scale_sum / (degrees_of_freedom * precision).
    """
    if np.isnan(offset):
        return 0.0
    return np.sqrt(precision / scale_sum) * (1 + precision * offset**2 / scale_sum) ** (
        -(degrees_of_freedom + 1) / 2
    )


@subroutine
def _draw_t(
    rng: np.random.Generator, precision: float, scale_sum: float, degrees_of_freedom: float
) -> float:
    return (
        np.sqrt(scale_sum / (2 * precision * rng.standard_gamma(degrees_of_freedom / 2)))
        * rng.standard_normal()
    )
