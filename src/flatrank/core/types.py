"""Types that simulators, backends and storage share."""

from enum import StrEnum
from typing import Any

import numpy as np

Values = dict[str, Any]  # as user code gives them: numbers, lists, arrays and tuples
Variables = dict[str, np.ndarray]  # numeric arrays only

# Quantities that depend on all parameters at once. They are ranked last, among fewer draws.
JOINT_NAMES = ("log_lik", "lp__")


class Status(StrEnum):
    """The outcome of one simulation. The values are part of the results format."""

    OK = "ok"
    LOW_ESS = "low_ess"
    CHAINS_DISAGREE = "chains_disagree"
    FIT_FAILED = "fit_failed"
    SIMULATOR_FAILED = "simulator_failed"
    DATA_REJECTED = "data_rejected"
    TIMED_OUT = "timed_out"
    CRASHED = "crashed"
    ENGINE_UNSUPPORTED = "engine_unsupported"


class FitError(Exception):
    """One simulation failed. It is recorded with `status`, and the study continues."""

    status = Status.FIT_FAILED


class DataError(FitError):
    """The model rejected the data of one simulation."""

    status = Status.DATA_REJECTED


class CrashError(FitError):
    """The process that ran one simulation's fit crashed."""

    status = Status.CRASHED


class EngineLimitError(FitError):
    """The engine cannot run one simulation, for a reason that is no fault of the model."""

    status = Status.ENGINE_UNSUPPORTED
