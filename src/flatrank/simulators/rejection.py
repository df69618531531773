"""Rejection sampling of whole simulations.

A condition on the data alone leaves each posterior unchanged, so ranks stay uniform. That holds
only if the truth is drawn again along with the data.
"""

import numpy as np

from flatrank.core.config import Study
from flatrank.core.errors import InputError
from flatrank.core.types import FitError, Values
from flatrank.core.user_functions import UserFunction
from flatrank.core.variables import copy_with_arrays
from flatrank.simulators.base import Simulator

MAX_ATTEMPT_COUNT = 1000
MAX_POSTERIOR_ATTEMPT_COUNT = 100  # each of these can take a fit of the observed data
# Posterior SBC selects its truth by index, so each attempt has an index that no other has.
_ATTEMPT_STRIDE = 2**44


class RejectedSimulationError(FitError):
    """The model gives the simulated values zero density."""


class RejectionSimulator:
    """Calls `simulator` until it raises no `RejectedSimulationError`, and `accept(data)` holds."""

    def __init__(self, simulator: Simulator, study: Study, fixed_data: Values) -> None:
        self._simulator, self._fixed_data = simulator, fixed_data
        self._accept = UserFunction(study.accept) if study.accept else None
        is_prior = study.observed is None
        self._max_attempt_count = MAX_ATTEMPT_COUNT if is_prior else MAX_POSTERIOR_ATTEMPT_COUNT

    def simulate(self, rng: np.random.Generator, index: int) -> tuple[Values, Values]:
        for attempt in range(self._max_attempt_count):
            try:
                truth, data = self._simulator.simulate(rng, index + attempt * _ATTEMPT_STRIDE)
                self._check_acceptance(data)
            except RejectedSimulationError as error:
                last_error = error
            else:
                return truth, data
        raise FitError(f"{self._max_attempt_count:,} draws in a row were rejected: {last_error}")

    def _check_acceptance(self, simulated_data: Values) -> None:
        if not self._accept:
            return
        label = self._accept.label
        is_accepted = self._accept(self._fixed_data | copy_with_arrays(simulated_data))
        if not isinstance(is_accepted, bool | np.bool_):
            raise InputError(f"{label} must return True or False, not {is_accepted!r:.80}.")
        if not is_accepted:
            raise RejectedSimulationError(f"{label} returned False")
