"""Deciding, before sampling, which extreme outcome values are not outliers.

A mixture model alone treats any small set of extreme values as outliers: the scale of its priors
ignores them, and its chains start without them. This module finds the extreme values that the
predictors explain, such as those of a minority group, or that belong to a skewed distribution.
They count towards the outcome's scale, and the sampler cannot discount them.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

_MAD_TO_SD = 1.4826
# Thresholds in robust standard deviations.
_EXTREME_Z = 3.0
_RESIDUAL_Z = 4.0
_CLIP_Z = 5.0
_MAX_TIED_FRACTION = 1 / 3
_MAX_PILOT_PREDICTORS = 30
# The log likelihood ratio that makes skew significant, and per row, large enough to matter.
_MIN_SKEW_LOG_RATIO, _MIN_SKEW_LOG_RATIO_PER_ROW = 4.0, 0.07
_MIN_UNEXPLAINED_SD_RATIO = 0.3
_CONTAMINATION_RATE = 0.02


@dataclass(frozen=True)
class Screening:
    """The arrays have the shape of the outcomes, (rows, outcomes), except for `is_skewed`."""

    clipped_y: np.ndarray  # with gross outliers clipped; its mean and sd define the scale
    is_gross_outlier: np.ndarray
    is_protected: np.ndarray  # cells that the sampler may not treat as outliers
    is_skewed: np.ndarray  # (outcomes,): skewed, or with one value in over a third of the rows

    def select_outcomes(self, indices: np.ndarray) -> "Screening":
        return Screening(*(array[..., indices] for array in vars(self).values()))


def screen_outcomes(x: np.ndarray, y: np.ndarray) -> Screening:
    """Screen each column of `y`, which may contain NaN, against the candidate predictors `x`."""
    clipped_y, is_protected = y.copy(), np.zeros(y.shape, bool)
    is_skewed = np.zeros(y.shape[1], bool)
    min_skew_log_ratio = _MIN_SKEW_LOG_RATIO + np.log(y.shape[1]) / 2
    for outcome, column in enumerate(y.T):
        rows = np.flatnonzero(~np.isnan(column))
        values = column[rows]
        distinct, counts = np.unique(values, return_counts=True)
        if counts.max() > max(1, _MAX_TIED_FRACTION * len(values)):
            result = _screen_tied_outcome(values, distinct[counts.argmax()])
        else:
            result = _screen_continuous_outcome(x, rows, values, min_skew_log_ratio)
        clipped_y[rows, outcome], is_protected[rows, outcome], is_skewed[outcome] = result
    return Screening(clipped_y, (clipped_y != y) & ~np.isnan(y), is_protected, is_skewed)


def _screen_tied_outcome(values: np.ndarray, mode: float) -> tuple[np.ndarray, np.ndarray, bool]:
    """Protect all values but those orders of magnitude farther from the `mode` than the others.

    Otherwise the mode would fit exactly, and every other value would be an outlier.
    """
    distances = np.abs(values - mode)
    log_distances = np.log(distances[distances > 0])
    centre = np.quantile(log_distances, 0.5, method="lower")
    log_sd = np.clip(_MAD_TO_SD * np.median(np.abs(log_distances - centre)), 1, 3)
    is_protected = distances <= np.exp(centre + _RESIDUAL_Z * log_sd)
    return values.clip(values[is_protected].min(), values[is_protected].max()), is_protected, True


def _screen_continuous_outcome(
    x: np.ndarray, rows: np.ndarray, values: np.ndarray, min_skew_log_ratio: float
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return the clipped `values`, the mask of protected ones, and whether they are skewed."""
    median = np.median(values)
    distances = np.abs(values - median)
    robust_sd = _MAD_TO_SD * np.median(distances)
    z = ((values - median) / robust_sd).clip(-1e12, 1e12)
    is_extreme = np.abs(z) > _EXTREME_Z
    if not is_extreme.any():
        return values, is_extreme, False

    residuals, residual_sd = _fit_pilot_regression(x[rows], z)
    is_explained = np.abs(residuals) < np.abs(z) / 2
    is_protected = is_extreme & is_explained & (np.abs(residuals) < _RESIDUAL_Z * residual_sd)
    is_skewed = False
    if (is_extreme & ~is_protected).any():
        # If the predictors explain most of the variation, marginal skew may be theirs.
        samples = [residuals / residual_sd, z][: 1 + (residual_sd > _MIN_UNEXPLAINED_SD_RATIO)]
        fits = [_fit_lognormal(sign * sample) for sample in samples for sign in (1, -1)]
        log_ratio, is_plausible = max(fits, key=lambda fit: fit[0])
        if is_skewed := log_ratio > max(min_skew_log_ratio, _MIN_SKEW_LOG_RATIO_PER_ROW * len(z)):
            is_protected |= is_plausible
    # The 80% quantile takes over if most values lie in one tight cluster.
    limit = _CLIP_Z * max(robust_sd, np.quantile(distances, 0.8, method="lower") / 2)
    clipped = values.clip(median - limit, median + limit)
    return np.where(is_explained | is_protected, values, clipped), is_protected, is_skewed


def _fit_pilot_regression(x: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the residuals of a median regression of `z` on a few of `x`, and their robust sd.

    The objective is convex and fits a group's median however small the group is, whereas an
    outlier elsewhere has bounded influence.
    """
    target = z.clip(-_RESIDUAL_Z, _RESIDUAL_Z)
    basis = select_pilot_basis(x - x.mean(axis=0), target)
    residuals = z - basis @ (basis.T @ target)
    for _ in range(40):  # iteratively reweighted least squares
        weighted_basis = basis.T / np.maximum(np.abs(residuals), 1e-3)
        step = np.linalg.lstsq(weighted_basis @ basis, weighted_basis @ residuals)[0]
        residuals = residuals - basis @ step
    # A median regression interpolates as many values as it has parameters.
    others = np.sort(np.abs(residuals))[basis.shape[1] :]
    return residuals, max(_MAD_TO_SD * float(np.median(others)), 1e-3)


def select_pilot_basis(x: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the constant and of forward-selected columns of `x`."""
    row_count, predictor_count = x.shape
    max_count = min(max(row_count // 4, 1), _MAX_PILOT_PREDICTORS)
    min_f_statistic = 0 if predictor_count <= max_count else 2 * np.log(predictor_count) + 2
    basis = np.full((row_count, 1), row_count**-0.5)
    residuals, square_norms = target - target.mean(), np.square(x).sum(axis=0)
    min_square_norms = 1e-8 * square_norms + 1e-12
    for step in range(max_count):
        gains = (residuals @ x) ** 2 / np.where(
            square_norms > min_square_norms, square_norms, np.inf
        )
        best = gains.argmax()
        variance = (residuals @ residuals - gains[best]) / max(row_count - step - 2, 1)
        if gains[best] <= max(min_f_statistic * variance, 1e-12):
            break
        direction = x[:, best] - basis @ (basis.T @ x[:, best])
        direction /= np.linalg.norm(direction)
        basis = np.column_stack([basis, direction])
        residuals -= direction * (direction @ residuals)
        square_norms -= (direction @ x) ** 2
    return basis


def _fit_lognormal(z: np.ndarray) -> tuple[float, np.ndarray]:
    """Compare a shifted lognormal with a normal distribution, each contaminated by outliers.

    Return the log likelihood ratio, and the mask of values that the lognormal can produce.
    """
    excess = z - z[z > np.median(z) - _EXTREME_Z].min()
    normal_log_likelihood = _fit_contaminated_normal(z, z, np.ones(len(z)))[0]
    fits = []
    for offset in np.geomspace(0.02, 5, 9):
        shifted = np.maximum(excess + offset, 1e-12)
        fits.append(_fit_contaminated_normal(z, np.log(shifted), (shifted > 1e-12) / shifted))
    log_likelihood, scores = max(fits, key=lambda fit: fit[0])
    is_plausible = (excess >= 0) & (scores < -special.ndtri(0.01 / len(z)))
    return log_likelihood - normal_log_likelihood, is_plausible


def _fit_contaminated_normal(
    z: np.ndarray, transformed: np.ndarray, jacobian: np.ndarray
) -> tuple[float, np.ndarray]:
    """Fit a normal to `transformed` by EM. Return the log likelihood of `z` and normal scores.

    The largest value is scored but not fitted, so that one outlier cannot pass for a long tail.
    """
    is_fitted = np.arange(len(z)) != z.argmax()
    outlier_density = 1 / (np.pi * _CLIP_Z * (1 + (z / _CLIP_Z) ** 2))
    mean, rate = np.median(transformed), _CONTAMINATION_RATE
    sd = max(_MAD_TO_SD * np.median(np.abs(transformed - mean)), 1e-3)
    for _ in range(8):
        scores = (transformed - mean) / sd
        inlier = (1 - rate) * jacobian * np.exp(-(scores**2) / 2) / (sd * np.sqrt(2 * np.pi))
        density = inlier + rate * outlier_density
        weights = is_fitted * inlier / density
        mean = np.average(transformed, weights=weights)
        rate = max(1 - weights[is_fitted].mean(), 1e-3)
        sd = max(np.sqrt(np.average((transformed - mean) ** 2, weights=weights)), 1e-3)
    return float(np.log(density[is_fitted]).sum()), scores
