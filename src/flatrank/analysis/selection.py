"""Which simulations are tested."""

from enum import StrEnum

import numpy as np

from flatrank.core.config import Study
from flatrank.core.types import Status

MAX_UNUSABLE_FRACTION = 0.05
MIN_USABLE_COUNT = 20


class StopReason(StrEnum):
    """Why a study ended. The values are stored as `ending` in summary.json."""

    RUNNING = "running"
    FINISHED = "finished"
    GAVE_UP = "gave up"
    STOPPED_EARLY = "stopped early"


def get_exclusion_mask(study: Study, statuses: np.ndarray) -> np.ndarray:
    """Mark the unusable simulations whose exclusion may hide errors of the sampler."""
    is_exempt = (statuses == Status.LOW_ESS) & study.protocol.allow_low_ess
    return (statuses != Status.OK) & ~is_exempt


def select_simulations(study: Study, statuses: np.ndarray) -> np.ndarray:
    """Return a mask of the simulations to test: at most `study.simulations` usable ones."""
    usable_indices = np.flatnonzero(statuses == Status.OK)
    if study.protocol.selection == "random":
        usable_indices = np.random.default_rng(study.seed).permutation(usable_indices)
    return np.isin(np.arange(len(statuses)), usable_indices[: study.simulations])
