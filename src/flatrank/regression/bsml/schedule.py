"""The frequency of each move. It adapts during warm-up and affects only mixing speed."""

from typing import NamedTuple

import numpy as np

from flatrank.regression.bsml.active_set import ActiveSet, create_active_set
from flatrank.regression.bsml.collinear_pairs import find_collinear_pairs
from flatrank.regression.bsml.model import BsmlProblem, BsmlState
from flatrank.regression.noise import compute_marginal_sd

# Sums of squares, in units of the noise variance.
_MIN_ACTIVE_SIGNAL = 6.0
_MIN_COLUMN_SIGNAL = 30.0

_MAX_ACTIVE_COUNT = 600
_SMALL_ROW_COUNT = 30
_SMALL_SYSTEM_SIZE, _MAX_SYSTEM_SIZE = 100, 800  # equations in a joint draw of columns
_NOISE_STEPS = 3
# Time spent on joint draws, over the time spent on all else.
_DENSE_COST_RATIO, _SPARSE_COST_RATIO = 3.0, 0.15


class MoveSchedule(NamedTuple):
    active_set: ActiveSet
    collinear_pairs: np.ndarray
    joint_interval: int  # sweeps between joint draws
    joint_column_count: int  # under the paper's prior; under row shrinkage all are drawn
    noise_step_count: int


def create_schedule(
    problem: BsmlProblem, state: BsmlState, coefficients: np.ndarray, entrywise: bool
) -> MoveSchedule:
    """Create a schedule from `coefficients`, a recent mean of C.

    Costs are operation counts, not timings, so the seed determines the result.
    """
    (predictor_count, row_count), factor_count = problem.x.shape, len(state.tau)
    variance = compute_marginal_sd(state.noise) ** 2
    signal = problem.x_squares * (coefficients**2 / variance).sum(axis=1)
    strongest = np.argsort(-signal)[:_MAX_ACTIVE_COUNT]
    active_set = np.sort(strongest[signal[strongest] > _MIN_ACTIVE_SIGNAL])
    # Row sweeps suffice for a few strong predictors. They mix slowly with many active predictors,
    # and with so few rows that noise and signal are confounded.
    is_dense = (
        len(active_set) > problem.observation_count / 3
        or problem.observation_count <= _SMALL_ROW_COUNT
    )

    column_signal = (state.scores**2).sum(axis=1) * (state.a.T**2 / variance).sum(axis=1)
    column_count = max(
        1, min(int((column_signal > _MIN_COLUMN_SIGNAL).sum()), _MAX_SYSTEM_SIZE // row_count)
    )
    if factor_count * row_count <= _SMALL_SYSTEM_SIZE:
        column_count = factor_count
    noise_step_count = _NOISE_STEPS if is_dense else 0

    sweep_cost = predictor_count * factor_count * (row_count + 150) + 200_000
    gram_cost = row_count**2 * predictor_count / 5
    if entrywise:
        joint_cost = (
            column_count * gram_cost + (1 + noise_step_count) * (column_count * row_count) ** 3 / 6
        )
    else:
        joint_cost = gram_cost + row_count**2 * (row_count + 500) + sweep_cost
    cost_ratio = _DENSE_COST_RATIO if is_dense else _SPARSE_COST_RATIO
    return MoveSchedule(
        active_set=create_active_set(problem, active_set),
        collinear_pairs=find_collinear_pairs(problem, active_set),
        joint_interval=int(np.ceil(joint_cost / sweep_cost / cost_ratio)),
        joint_column_count=column_count,
        noise_step_count=noise_step_count,
    )
