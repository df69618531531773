"""Posterior predictive checks and outlying cells, on the standardised scale."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from flatrank.regression.posterior import Posterior

CHECKS = ("skew", "curvature", "uneven spread", "shared noise")
MISFIT_FALSE_POSITIVE_RATE = 0.01  # over all checks and outcomes
_OUTLIER_FALSE_POSITIVE_RATE = 0.05  # over all cells, if the noise is Gaussian
_DRAW_COUNT = 200
_MAX_CELL_COUNT = 20_000


@dataclass(frozen=True)
class CheckResults:
    """The arrays have shape (checks, outcomes)."""

    names: tuple[str, ...]
    p_values: np.ndarray
    is_misfit: np.ndarray


def run_predictive_checks(
    posterior: Posterior, x: np.ndarray, y: np.ndarray, has_diagonal_noise: bool
) -> CheckResults:
    """Compare the residuals' discrepancies with those of tables replicated from the posterior.

    Outlying cells are reported separately, so they are omitted here. A misfit must exceed nearly
    every replicate's maximum over all checks and outcomes, which controls the family-wise error.
    """
    rng = np.random.default_rng(0)
    distances, limit = compute_outlier_distances(posterior, x, y)
    rows = rng.permutation(len(y))[: max(100, _MAX_CELL_COUNT // y.shape[1])]
    x, y, is_included = x[rows], y[rows], np.abs(distances[rows]) <= limit
    draws = posterior.draws.thin_draws(_DRAW_COUNT)
    names = CHECKS if has_diagonal_noise else CHECKS[:-1]
    observed, replicated = np.empty((2, len(draws), len(names), y.shape[1]))
    for index, fitted in enumerate(draws.compute_means(x)):
        residuals = (y - fitted) / draws.sigma[index]
        noise = rng.standard_t(min(draws.nu[index], 1e6), y.shape)
        observed[index] = _compute_discrepancies(residuals, fitted, is_included)[: len(names)]
        replicated[index] = _compute_discrepancies(noise, fitted, is_included)[: len(names)]
    mean, sd = replicated.mean(axis=0), np.maximum(replicated.std(axis=0), 1e-12)
    maxima = ((replicated - mean) / sd).max(axis=(1, 2))
    threshold = max(np.quantile(maxima, 1 - MISFIT_FALSE_POSITIVE_RATE), 3)
    is_misfit = (observed.mean(axis=0) - mean) / sd > threshold
    return CheckResults(names, (replicated >= observed).mean(axis=0), is_misfit)


def compute_noise_sd(posterior: Posterior) -> np.ndarray:
    """Return the half-width of the noise's central 68% interval: the sd, if it is Gaussian."""
    return np.median(posterior.draws.compute_noise_quantiles(special.ndtr(np.ones((1, 1)))), axis=0)


def compute_outlier_distances(
    posterior: Posterior, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return each cell's residual in noise sd, and the Bonferroni threshold for Gaussian noise."""
    distances = (y - posterior.predict_mean(x)) / compute_noise_sd(posterior)
    tail_probability = _OUTLIER_FALSE_POSITIVE_RATE / 2 / np.count_nonzero(~np.isnan(y))
    return distances, float(-special.ndtri(tail_probability))


def _compute_discrepancies(
    residuals: np.ndarray, fitted: np.ndarray, is_included: np.ndarray
) -> np.ndarray:
    """Return the statistic of each of `CHECKS` for each outcome."""

    def normalise_columns(values: np.ndarray) -> np.ndarray:
        values = np.where(is_included, values, 0)
        centred = is_included * (values - values.sum(axis=0) / is_included.sum(axis=0).clip(1))
        return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)

    bounded = np.tanh(residuals / 3)
    errors, level = normalise_columns(bounded), normalise_columns(fitted)
    correlations = np.abs(errors.T @ errors)
    np.fill_diagonal(correlations, 0)
    products = [
        errors * errors * errors,
        errors * normalise_columns(level**2),
        normalise_columns(np.abs(bounded)) * level,
    ]
    return np.vstack([np.abs(np.sum(products, axis=1)), correlations.max(axis=0)])
