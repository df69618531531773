"""Updates of the cellwise outlier indicators with G and the intercept integrated out.

The fitted values nearly interpolate a row of high leverage, as every row of a wide table is.
Conditional on G, the indicators of such a row would almost never change.
"""

import numpy as np

from flatrank.regression.linear_algebra import add_multiple, compute_dot, subroutine
from flatrank.regression.rrr.decomposition import (
    Decomposition,
    compute_influences,
    refresh_outcomes,
)
from flatrank.regression.rrr.factors import diagonalise_factors
from flatrank.regression.rrr.model import INTERCEPT_SD, RrrProblem, RrrState

_MIN_RELATIVE_PRECISION = 1e-8  # a smaller fraction of a cell's precision is rounding error


@subroutine
def redraw_cells(
    rng: np.random.Generator, problem: RrrProblem, state: RrrState, decomposition: Decomposition
) -> None:
    """Redraw each cell from its Gaussian conditional mixture, and update `decomposition`."""
    factor_eigenvalues, _, weighted_loadings = diagonalise_factors(state)
    influence = compute_influences(state, decomposition)
    variances, means = (
        np.empty((len(factor_eigenvalues), len(decomposition.eigenvalues))),
        weighted_loadings @ decomposition.projected_y.T,
    )
    for h, factor_eigenvalue in enumerate(factor_eigenvalues):
        for m, eigenvalue in enumerate(decomposition.eigenvalues):
            variances[h, m] = 1 / (1 + factor_eigenvalue * eigenvalue)
            means[h, m] *= variances[h, m]
    total_weight, weighted_sums = (
        state.weights.sum() + INTERCEPT_SD**-2,
        state.weights @ state.imputed_y,
    )
    outlier_odds = state.outlier_rate[0] / (1 - state.outlier_rate[0])
    shifts, leverages, scores = (
        variances.copy(),
        factor_eigenvalues.copy(),
        factor_eigenvalues.copy(),
    )

    for i, weight in enumerate(state.weights):
        for h in range(len(factor_eigenvalues)):
            for m in range(len(decomposition.eigenvalues)):
                shifts[h, m] = variances[h, m] * influence[i, m]
            leverages[h], scores[h] = (
                compute_dot(shifts[h], influence[i]),
                compute_dot(means[h], influence[i]),
            )
        row = state.imputed_y[i]
        for j, observed in enumerate(problem.y[i]):
            precision = conditional_precision = (
                weight * (1 - weight / total_weight) * state.noise.precision[j, j]
            )
            gradient = weight * (
                compute_dot(state.noise.precision[j], row)
                - compute_dot(state.noise.precision[j], weighted_sums) / total_weight
            )
            for h, leverage in enumerate(leverages):
                precision -= leverage * weighted_loadings[h, j] ** 2
                gradient -= scores[h] * weighted_loadings[h, j]
            if precision < _MIN_RELATIVE_PRECISION * conditional_precision:
                continue
            outlier_density = outlier_odds * problem.outlier_density[i, j]
            value = _draw_cell(
                rng, observed, outlier_density, row[j] - gradient / precision, precision
            )
            if value != row[j]:
                change, row[j] = value - row[j], value
                weighted_sums[j] += weight * change
                for h, leverage in enumerate(leverages):
                    scores[h] += change * weighted_loadings[h, j] * leverage
                    add_multiple(means[h], change * weighted_loadings[h, j], shifts[h])
    refresh_outcomes(state, decomposition, influence)


@subroutine
def _draw_cell(
    rng: np.random.Generator, observed: float, outlier_density: float, mean: float, precision: float
) -> float:
    inlier_density = np.sqrt(precision / (2 * np.pi)) * np.exp(
        -precision * (observed - mean) ** 2 / 2
    )
    if np.isnan(observed) or rng.random() * (outlier_density + inlier_density) < outlier_density:
        return mean + rng.standard_normal() / np.sqrt(precision)
    return observed
