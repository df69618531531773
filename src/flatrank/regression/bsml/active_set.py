"""The active set: the rows of B that carried signal during warm-up.

Active rows are updated more often than the others. Any fixed active set leaves the posterior
invariant, so a poor choice only slows mixing.
"""

from typing import NamedTuple

import numpy as np

from flatrank.regression.bsml.model import (
    BsmlProblem,
    BsmlState,
    compute_prior_sd,
    compute_residuals,
    compute_weighted_loadings,
    set_entry,
)
from flatrank.regression.linear_algebra import compute_dot, draw_gaussian, kernel

_MAX_BLOCK_SIZE = 96


class ActiveSet(NamedTuple):
    rows: np.ndarray
    x: np.ndarray  # (active predictors, rows)
    gram: np.ndarray  # x xᵀ


def create_active_set(problem: BsmlProblem, rows: np.ndarray) -> ActiveSet:
    x = problem.x[rows]
    return ActiveSet(rows, x, x @ x.T)


@kernel
def draw_strong_entries(
    rng: np.random.Generator, problem: BsmlProblem, state: BsmlState, active_set: ActiveSet
) -> None:
    """Jointly draw the active entries whose prior is wider than their likelihood.

    The selection does not depend on B, so this is a Gibbs step. Above `_MAX_BLOCK_SIZE` entries, it
    takes consecutive rows from a random start.
    """
    weighted_loadings = compute_weighted_loadings(state)
    coupling = weighted_loadings @ state.a
    active_indices, columns = (
        np.empty(_MAX_BLOCK_SIZE, np.int64),
        np.empty(_MAX_BLOCK_SIZE, np.int64),
    )
    entry_count, first = 0, int(rng.random() * len(active_set.rows))
    for step in range(len(active_set.rows)):
        s = (first + step) % len(active_set.rows)
        for h in range(len(coupling)):
            prior_variance = compute_prior_sd(state, h, active_set.rows[s]) ** 2
            if (
                entry_count < _MAX_BLOCK_SIZE
                and prior_variance * active_set.gram[s, s] * coupling[h, h] > 1
            ):
                active_indices[entry_count], columns[entry_count] = s, h
                entry_count += 1
    projected = weighted_loadings @ compute_residuals(problem, state)
    precision, change = np.empty((entry_count, entry_count)), np.empty(entry_count)
    for e in range(entry_count):
        s, h = active_indices[e], columns[e]
        for other in range(e + 1):
            precision[e, other] = (
                active_set.gram[s, active_indices[other]] * coupling[h, columns[other]]
            )
        j = active_set.rows[s]
        prior_precision = 1 / compute_prior_sd(state, h, j) ** 2
        precision[e, e] += prior_precision
        change[e] = compute_dot(active_set.x[s], projected[h]) - prior_precision * state.b[h, j]
    if draw_gaussian(rng, precision, change):
        for e in range(entry_count):
            j, h = active_set.rows[active_indices[e]], columns[e]
            set_entry(problem, state, h, j, state.b[h, j] + change[e])
