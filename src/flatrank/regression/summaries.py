"""Posterior summaries of predictors and factors, on the standardised scale."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from flatrank.regression.design import Design
from flatrank.regression.posterior import Posterior

INTERVAL_PROBABILITIES = (0.05, 0.95)
_DRAW_COUNT = 400


def compute_importance(posterior: Posterior, design: Design, x: np.ndarray) -> pd.DataFrame:
    """Return the sd of each predictor's contribution, as a root mean square over the outcomes."""
    draws = posterior.draws.thin_draws(_DRAW_COUNT)
    # |left right| = |left root|, and root has no more columns than there are factors.
    root = np.linalg.qr(draws.right.mT, mode="r").mT / np.sqrt(draws.right.shape[2])
    effects = draws.left @ root.astype(draws.left.dtype)
    stops = np.cumsum([len(design.get_terms(name)) for name in design.names])
    magnitudes = np.zeros((len(design.names), len(draws)))
    for index, (start, stop) in enumerate(zip([0, *stops], stops, strict=False)):
        covariance = x[:, start:stop].T @ x[:, start:stop] / len(x)
        term_effects = effects[:, start:stop]
        magnitudes[index] = np.sqrt(
            np.abs(np.sum(term_effects * (covariance @ term_effects), axis=(1, 2)))
        )
    lower, upper = np.quantile(magnitudes, INTERVAL_PROBABILITIES, axis=1)
    table = {"predictor": design.names, "importance": magnitudes.mean(axis=1)}
    frame = pd.DataFrame(table | {"lower": lower, "upper": upper})
    return frame.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


@dataclass(frozen=True)
class Factors:
    """Coefficients = weights x loadingsᵀ. Each is stacked as estimate, lower and upper."""

    weights: np.ndarray  # (3, p, rank)
    loadings: np.ndarray  # (3, q, rank)
    variance_fractions: np.ndarray  # (rank,) of the fitted values' variance


def compute_principal_axes(
    posterior: Posterior, x: np.ndarray, rank: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `rank` leading axes of the fitted values, (q, rank), and all singular values.

    Each axis has its largest loading positive, so the result is independent of column order.
    """
    _, singular_values, axes = np.linalg.svd(x @ posterior.coefficients, full_matrices=False)
    axes = axes[:rank].T
    largest_loadings = axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])]
    return axes * np.sign(largest_loadings), singular_values


def compute_factors(posterior: Posterior, x: np.ndarray, rank: int) -> Factors:
    """Return the principal axes with intervals, which come from each draw's own principal axes.

    Only their signs are aligned. Rotating them onto the estimate would hide the uncertainty about
    how factors of similar size divide their common subspace.
    """
    if len(x) > x.shape[1]:
        x = np.linalg.qr(x, mode="r")  # the same sums of squares from fewer rows
    axes, magnitudes = compute_principal_axes(posterior, x, rank)
    rank = axes.shape[1]
    draws = posterior.draws.thin_draws(_DRAW_COUNT)
    scores = np.linalg.qr(x.astype(draws.left.dtype) @ draws.left, mode="r")
    loadings = np.linalg.svd(scores @ draws.right, full_matrices=False).Vh[:, :rank].mT
    loadings = loadings * np.where(np.sum(loadings * axes, axis=1, keepdims=True) < 0, -1, 1)
    weights = draws.left @ (draws.right @ loadings).astype(draws.left.dtype)
    return Factors(
        np.stack(
            [posterior.coefficients @ axes, *np.quantile(weights, INTERVAL_PROBABILITIES, axis=0)]
        ),
        np.stack([axes, *np.quantile(loadings, INTERVAL_PROBABILITIES, axis=0)]),
        magnitudes[:rank] ** 2 / np.sum(magnitudes**2),
    )
