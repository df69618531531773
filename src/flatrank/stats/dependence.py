"""Tests of ranks against the data, of which they are independent under a correct posterior.

Given the data and the pooled means, the scores are independent standard normals, so the t test of
a regression on them is exact. Inputs have a row for each simulation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, ndtri

from flatrank.stats.scores import compute_unit_scores, normalize_rows

_VALUES_PER_BLOCK = 1 << 21
_TESTS_PER_FEATURE = 3  # score on feature, score on its magnitude, and the score's size on feature
_SUMMARY_WEIGHT, _ELEMENT_WEIGHT = 0.6, 0.4


@dataclass(frozen=True)
class Associations:
    """Each quantity's strongest association. `p_value` is corrected for that quantity's tests."""

    p_value: np.ndarray
    correlation: np.ndarray
    is_width: np.ndarray  # the association is with the size of the error, not its sign
    feature_index: np.ndarray
    is_magnitude: np.ndarray  # the predictor is the feature's distance from its center


def run_estimate_test(uniform_ranks: np.ndarray, pooled_means: np.ndarray) -> Associations:
    """Test each quantity's ranks against its own pooled mean."""
    estimates = compute_unit_scores(pooled_means)
    correlations = np.vecdot(_compute_responses(uniform_ranks), estimates)
    is_width = np.abs(correlations[1]) > np.abs(correlations[0])
    correlation = np.where(is_width, correlations[1], correlations[0]).astype(float)
    p_value = 2 * _compute_p_values(correlation, len(uniform_ranks) - 2)
    zeros = np.zeros(len(p_value), int)
    return Associations(p_value, correlation, is_width, zeros, zeros.astype(bool))


def run_data_test(
    uniform_ranks: np.ndarray,
    pooled_means: np.ndarray,
    features: np.ndarray,
    is_summary: np.ndarray,
) -> Associations:
    """Test each quantity's ranks against each feature, with its pooled mean regressed out.

    The features marked in `is_summary` have a fixed part of the significance level, so that
    thousands of single elements do not reduce their power.
    """
    simulation_count, quantity_count = uniform_ranks.shape
    estimates, responses = compute_unit_scores(pooled_means), _compute_responses(uniform_ranks)
    residuals = responses - np.vecdot(responses, estimates)[..., None] * estimates
    location_residuals, width_residuals = map(normalize_rows, residuals)
    groups = [(is_summary, _SUMMARY_WEIGHT), (~is_summary, _ELEMENT_WEIGHT)]
    groups = [(mask, weight) for mask, weight in groups if mask.any()]
    block_size = max(1, _VALUES_PER_BLOCK // max(simulation_count, quantity_count))
    candidates = []
    for mask, weight in groups:
        indices = np.flatnonzero(mask)
        correction = _TESTS_PER_FEATURE * len(indices) * sum(w for _, w in groups) / weight
        for start in range(0, len(indices), block_size):
            block = indices[start : start + block_size]
            scores = compute_unit_scores(features[:, block])
            magnitudes = normalize_rows(np.square(scores) * simulation_count)
            # The magnitude of a binary feature is that feature again.
            magnitudes[np.abs(np.vecdot(magnitudes, scores)) > 0.95] = 0
            norms = _compute_residual_norms(estimates, scores)
            for is_width, is_magnitude, correlations in (
                (False, False, location_residuals @ scores.T / norms),
                (True, False, width_residuals @ scores.T / norms),
                (
                    False,
                    True,
                    location_residuals
                    @ magnitudes.T
                    / _compute_residual_norms(estimates, magnitudes),
                ),
            ):
                columns = np.abs(correlations).argmax(axis=1)
                correlation = correlations[np.arange(quantity_count), columns].astype(float)
                p_value = correction * _compute_p_values(correlation, simulation_count - 3)
                fields = p_value, correlation, is_width, block[columns], is_magnitude
                candidates.append(np.broadcast_arrays(*fields))
    table = np.array(candidates)  # (candidate, field, quantity)
    # The p-values of very strong associations underflow, so the correlation breaks ties.
    best = np.lexsort((-np.abs(table[:, 1]), table[:, 0]), axis=0)[0]
    p_value, correlation, width_flags, indices, magnitude_flags = table[
        best, :, np.arange(quantity_count)
    ].T
    return Associations(
        p_value, correlation, width_flags > 0, indices.astype(int), magnitude_flags > 0
    )


def _compute_responses(uniform_ranks: np.ndarray) -> np.ndarray:
    """Return unit scores of the ranks and of their distance from 1/2: (2, quantity, simulation)."""
    distances = np.abs(2 * uniform_ranks - 1).clip(1e-300)
    rows = (ndtri(values).T.astype(np.float32, order="C") for values in (uniform_ranks, distances))
    return np.stack([normalize_rows(scores) for scores in rows])


def _compute_residual_norms(estimates: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the norm of each feature given each estimate; infinite if they are collinear."""
    squared_norms = 1 - np.square(estimates @ scores.T)
    return np.sqrt(np.where(squared_norms > 1e-4, squared_norms, np.inf))


def _compute_p_values(correlations: np.ndarray, degrees_of_freedom: int) -> np.ndarray:
    if degrees_of_freedom < 1:
        return np.ones(len(correlations))
    return betainc(degrees_of_freedom / 2, 0.5, (1 - correlations**2).clip(1e-6))
