"""The initial state of a chain.

With many outcomes, a chain rarely moves a principal axis of the outcomes between signal and noise.
A pilot regression of each axis on the predictors therefore decides where the axis starts.
"""

import numpy as np

from flatrank.regression.noise import (
    MAX_NOISE_FACTOR_COUNT,
    create_initial_loadings,
    create_initial_noise,
)
from flatrank.regression.rrr.model import RrrProblem, RrrState
from flatrank.regression.screening import select_pilot_basis

_MIN_LOG_LIKELIHOOD_GAIN = 2.0
_MIN_NOISE_FRACTION = 0.02


def create_initial_state(problem: RrrProblem, rank: int, rng: np.random.Generator) -> RrrState:
    """Return a state with G = 0 and random scales. Extreme unprotected cells start as outliers."""
    (p, n), c = problem.x.shape, problem.y.shape[1]
    masked_y = np.ma.masked_invalid(problem.y)
    median = np.ma.median(masked_y, axis=0).filled(0)
    distance = np.abs(masked_y - median)
    robust_sd = 1.5 * np.ma.median(distance, axis=0).filled(0)
    is_extreme = (distance > 3 * robust_sd).filled(False) & (problem.outlier_density > 0)
    imputed_y = np.where(is_extreme | np.isnan(problem.y), median, problem.y)

    centred_y = imputed_y - imputed_y.mean(axis=0)
    covariance = centred_y.T @ centred_y / n
    axis_count = min(c, n - 1, max(rank, MAX_NOISE_FACTOR_COUNT))
    aligned_loadings = create_initial_loadings(rng, covariance, axis_count)
    axes = aligned_loadings / np.linalg.norm(aligned_loadings, axis=1, keepdims=True)
    scores = centred_y @ axes.T
    signal_variances = scores.var(axis=0) * (1 - _estimate_noise_fractions(problem.x.T, scores))
    signal_axes = np.argsort(-signal_variances)[: min(rank, np.count_nonzero(signal_variances))]
    right = rng.standard_normal((rank, c))
    right[: len(signal_axes)] = aligned_loadings[signal_axes]
    covariance -= axes[signal_axes].T * signal_variances[signal_axes] @ axes[signal_axes]
    return RrrState(
        left=np.zeros((rank, p)),
        right=right,
        intercept=median,
        noise=create_initial_noise(rng, covariance, problem.barrier),
        local=rng.uniform(0.5, 2, size=(p,)),
        weights=np.ones(n),
        imputed_y=imputed_y,
        scale=problem.scale_median * rng.uniform(0.2, 1, 1),
        density=problem.density_median * rng.uniform(1, 4, 1),
        nu=problem.min_nu + rng.uniform(2, 20, 1),
        outlier_rate=rng.uniform(0.01, 0.05, 1),
    )


def _estimate_noise_fractions(x: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the fraction of each column's variance that ridge or forward selection leaves.

    It is 1 where neither finds significant evidence of a signal.
    """
    (n, p), x = x.shape, x - x.mean(axis=0)
    directions, singular_values, _ = np.linalg.svd(x, full_matrices=False)
    eigenvalues = singular_values**2 / max(np.mean(singular_values**2), 1e-300)
    square_sums = np.square(scores).sum(axis=0) + 1e-12
    # Ridge's profile likelihood, over a grid of ratios of signal to noise variance.
    inflation = np.geomspace(1e-2, 1e4, 25)[:, None] * eigenvalues
    explained = inflation / (1 + inflation) @ np.square(directions.T @ scores)
    grid_fractions = np.maximum(1 - explained / square_sums, 1e-12)
    gains = -((n - 1) * np.log(grid_fractions) + np.log1p(inflation).sum(axis=1)[:, None]) / 2
    fractions = grid_fractions[gains.argmax(axis=0), np.arange(scores.shape[1])]
    fractions[gains.max(axis=0, initial=0) < _MIN_LOG_LIKELIHOOD_GAIN] = 1
    for index, column in enumerate(scores.T if 4 * p > n else ()):
        basis = select_pilot_basis(x, column)[:, 1:]
        sparse_fraction = 1 - np.square(column @ basis).sum() / square_sums[index]
        gain = -(n - 1) * np.log(max(sparse_fraction, 1e-12)) / 2
        if gain - basis.shape[1] * (np.log(p) + 1) > _MIN_LOG_LIKELIHOOD_GAIN:  # the search's cost
            fractions[index] = min(fractions[index], sparse_fraction)
    return np.maximum(fractions, _MIN_NOISE_FRACTION)
