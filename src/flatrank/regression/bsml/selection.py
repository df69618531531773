"""Selecting predictors and estimating the rank from the posterior."""

import numpy as np

from flatrank.regression.metadata import RANK_CONFIDENCE, Selection, SingularValues
from flatrank.regression.posterior import Draws, Posterior

_DRAW_COUNT = 200


def select_terms(
    posterior: Posterior, x: np.ndarray, y: np.ndarray, rank_rule: str, fixed_rank: int | None
) -> tuple[Selection, int]:
    """Return the selection and the rank, given the standardised `x` and `y`."""
    mean, draws = posterior.coefficients, posterior.draws
    sigma = np.median(draws.sigma, axis=0)
    # The threshold assumes unit noise variance, so the coefficients are divided by sigma.
    fractions = compute_retained_fractions(mean / sigma, x)
    singular_values = threshold_by_uncertainty(mean, draws, x, sigma)
    if not singular_values.rank:
        fractions[:] = 0  # among many predictors, a few exceed the threshold on noise alone
    sparse = fractions[:, None] * mean
    if rank_rule == "paper":
        singular_values = threshold_by_residuals(sparse, x, y)
    rank = fixed_rank or min(singular_values.rank, draws.right.shape[1])
    indices = np.argsort(-fractions, kind="stable")[: np.count_nonzero(fractions)]
    selection = Selection(
        indices=indices.tolist(),
        retained_fractions=fractions[indices].tolist(),
        sizes=np.linalg.norm(mean[indices] / sigma, axis=1).tolist(),
        exceeds_row_count=len(indices) >= len(x),
        singular_values=singular_values,
        projection=compute_leading_projection(x @ sparse, sigma, rank).tolist(),
    )
    return selection, rank


def compute_retained_fractions(coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the paper's group soft threshold for each row: (1 - 1 / (2 |X_j|² |C_j|³))₊."""
    strength = 2 * np.square(x).sum(axis=0) * np.linalg.norm(coefficients, axis=1) ** 3
    return 1 - 1 / np.maximum(strength, 1)


def threshold_by_residuals(
    coefficients: np.ndarray, x: np.ndarray, y: np.ndarray
) -> SingularValues:
    """The paper's rule: the threshold is the largest singular value of the residuals."""
    fitted = x @ coefficients
    compute_residuals = np.nan_to_num(y - fitted - np.nanmean(y - fitted, axis=0))
    return SingularValues(
        np.linalg.svdvals(fitted).tolist(), float(np.linalg.norm(compute_residuals, 2))
    )


def threshold_by_uncertainty(
    coefficients: np.ndarray, draws: Draws, x: np.ndarray, sigma: np.ndarray
) -> SingularValues:
    """The threshold is a posterior bound on the error of the fitted values, in units of sigma.

    No singular value moves by more than that error's norm (Weyl), so those above it are not zero.
    """
    if len(x) > x.shape[1]:
        x = np.linalg.qr(x, mode="r")  # the same singular values from fewer rows
    fitted, draws = x @ coefficients, draws.thin_draws(_DRAW_COUNT)
    errors = [
        np.linalg.norm((x @ left @ right - fitted) / sigma, 2)
        for left, right in zip(draws.left, draws.right, strict=True)
    ]
    threshold = float(np.quantile(errors, RANK_CONFIDENCE))
    return SingularValues(np.linalg.svdvals(fitted / sigma).tolist(), threshold)


def compute_leading_projection(fitted: np.ndarray, sigma: np.ndarray, rank: int) -> np.ndarray:
    """Return the projection onto the `rank` leading axes of `fitted / sigma`."""
    axes = np.linalg.svd(fitted / sigma, full_matrices=False).Vh[:rank]
    return (axes / sigma).T @ (axes * sigma)
