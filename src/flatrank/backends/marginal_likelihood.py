"""The marginal likelihood of one model of a `models` study, and its source in Python."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from flatrank.backends.base import PosteriorSample
from flatrank.backends.python_function import copy_simulated_data
from flatrank.core.config import Study
from flatrank.core.errors import InputError
from flatrank.core.types import FitError, Status, Values
from flatrank.core.user_functions import UserFunction
from flatrank.core.variables import to_numeric_array


@dataclass(frozen=True)
class MarginalLikelihood:
    """`standard_error` is that of `log_value`. The fields after `reason` describe a fit."""

    log_value: float
    standard_error: float = 0
    status: Status = Status.OK
    reason: str = ""
    sample: PosteriorSample | None = None
    draw_count: int = 0
    min_ess: float = math.nan
    max_rhat: float = math.nan
    doubling_count: int = 0


class MarginalLikelihoodEstimator(Protocol):
    def estimate_marginal(self, rng: np.random.Generator, data: Values) -> MarginalLikelihood:
        """Return the marginal likelihood of `data`. Raise `FitError` if there is none."""


class FunctionEstimator:
    """`function(rng, data)` returns a log marginal likelihood, or that and its standard error."""

    def __init__(self, study: Study, fixed_data: Values) -> None:
        self._function, self._fixed_data = UserFunction(study.model), fixed_data
        self._options = study.sampler.get("options", {})
        self._max_error = study.protocol.max_marginal_error

    def estimate_marginal(self, rng: np.random.Generator, data: Values) -> MarginalLikelihood:
        label = self._function.label
        result = self._function(rng, copy_simulated_data(data, self._fixed_data), **self._options)
        values = to_numeric_array(result)
        is_pair = isinstance(result, tuple) and len(result) == 2
        if values is None or values.dtype.kind not in "iuf" or values.size != 1 + is_pair:
            raise InputError(
                f"{label} must return a log marginal likelihood, or a tuple of that and its "
                f"standard error, not {result!r:.80}."
            )
        log_value, standard_error = np.append(values, 0.0)[:2].tolist()
        if not (log_value < math.inf and standard_error >= 0):
            raise FitError(f"{label} returned {result}.")
        if standard_error > self._max_error:
            reason = describe_large_error(standard_error, self._max_error)
            return MarginalLikelihood(log_value, standard_error, Status.FIT_FAILED, reason)
        return MarginalLikelihood(log_value, standard_error)


def describe_large_error(standard_error: float, max_error: float) -> str:
    return (
        f"the log marginal likelihood has standard error {standard_error:.2g}, over "
        f"protocol.max_marginal_error ({max_error:g})"
    )
