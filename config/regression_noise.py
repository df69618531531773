"""The noise prior of the regression simulators. It shares no code with the samplers."""

import numpy as np


def draw_noise_covariance(
    rng: np.random.Generator, outcome_count: int, is_wide: bool, is_correlated: bool = True
) -> np.ndarray:
    """Draw a diagonal matrix plus, if `is_correlated`, `outcome_count` - 1 noise factors."""
    barrier = 0.01 if is_wide else 1e-8
    covariance = np.diag([_draw_variance(rng, barrier) for _ in range(outcome_count)])
    for _ in range(outcome_count - 1 if is_correlated else 0):
        scale = abs(rng.standard_cauchy()) * 0.5 / np.sqrt(outcome_count - 1)
        loadings = rng.normal(0, scale, outcome_count)
        covariance += np.outer(loadings, loadings)
    return covariance


def _draw_variance(rng: np.random.Generator, barrier: float) -> float:
    """Draw by rejection. The sd has the half-normal density times exp(-barrier / (2 sd²))."""
    while True:
        variance = rng.normal() ** 2
        if rng.random() < np.exp(-barrier / (2 * variance)):
            return variance
