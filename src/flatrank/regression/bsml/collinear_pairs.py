"""Swap moves for the rows of B that belong to nearly collinear predictors.

The horseshoe assigns the effect to one predictor of a pair. Intermediate states have two large rows
and low prior density, so local moves rarely transfer the effect.
"""

import numpy as np

from flatrank.regression.bsml.model import (
    BsmlProblem,
    BsmlState,
    compute_residuals,
    compute_weighted_loadings,
    set_entry,
)
from flatrank.regression.linear_algebra import add_multiple, compute_dot, kernel

_MIN_CORRELATION = 0.9
_MAX_PAIR_COUNT = 2000
_MIN_SIGNAL = 4.0


def find_collinear_pairs(problem: BsmlProblem, active_set: np.ndarray) -> np.ndarray:
    """Pair each active predictor with those most correlated with it. Return shape (pairs, 2)."""
    norms = np.sqrt(problem.x_squares)
    pairs = set()
    for j in active_set:
        correlations = np.abs(problem.x @ problem.x[j]) / (norms * norms[j])
        correlations[j] = 0
        candidates = np.flatnonzero(correlations > _MIN_CORRELATION)
        nearest = candidates[
            np.argsort(-correlations[candidates], kind="stable")[
                : _MAX_PAIR_COUNT // len(active_set)
            ]
        ]
        pairs |= {(min(j, other), max(j, other)) for other in nearest}
    return np.array(sorted(pairs), np.int64).reshape(-1, 2)


@kernel
def swap_collinear_pairs(
    rng: np.random.Generator, problem: BsmlProblem, state: BsmlState, collinear_pairs: np.ndarray
) -> None:
    """Propose swapping the rows and local scales of pairs, which leaves the prior unchanged."""
    b, factor_count = state.b, len(state.tau)
    weighted_loadings = compute_weighted_loadings(state)
    coupling = weighted_loadings @ state.a
    projected = weighted_loadings @ compute_residuals(problem, state)
    difference, direction = np.empty(factor_count), np.empty(problem.x.shape[1])
    # Exact duplicates always swap, so a fixed proposal count would make the chain periodic.
    for _ in range(len(collinear_pairs) - (rng.random() < 0.5)):
        pair = int(rng.random() * len(collinear_pairs))
        j, k = collinear_pairs[pair, 0], collinear_pairs[pair, 1]
        signal = 0.0
        for h in range(factor_count):
            signal += (b[h, j] ** 2 + b[h, k] ** 2) * coupling[h, h]
        if signal * problem.x_squares[j] < _MIN_SIGNAL:
            continue
        sign = 1.0 if compute_dot(problem.x[j], problem.x[k]) > 0 else -1.0
        for i in range(len(direction)):
            direction[i] = problem.x[j, i] - sign * problem.x[k, i]
        for h in range(factor_count):
            difference[h] = sign * b[h, k] - b[h, j]
        log_ratio, square_norm = 0.0, compute_dot(direction, direction)
        for h in range(factor_count):
            log_ratio += difference[h] * (
                compute_dot(direction, projected[h])
                - 0.5 * square_norm * compute_dot(coupling[h], difference)
            )
        if -rng.standard_exponential() < log_ratio:
            for local in state.local:
                local[j], local[k] = local[k], local[j]
            for h in range(factor_count):
                add_multiple(projected[h], -compute_dot(coupling[h], difference), direction)
                first, second = b[h, j], b[h, k]
                set_entry(problem, state, h, j, sign * second)
                set_entry(problem, state, h, k, sign * first)
