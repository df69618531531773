"""Simulators that are Python functions."""

from collections.abc import Mapping

import numpy as np

from flatrank.core.errors import InputError
from flatrank.core.types import Values
from flatrank.core.user_functions import UserFunction
from flatrank.core.variables import copy_with_arrays


class PythonSimulator:
    """One function, `draw(rng, data) -> (truth, data)`."""

    def __init__(self, reference: str, fixed_data: Values) -> None:
        self._draw, self._fixed_data = UserFunction(reference), fixed_data

    def simulate(self, rng: np.random.Generator, index: int) -> tuple[Values, Values]:
        label = self._draw.label
        match self._draw(rng, dict(self._fixed_data)):
            case (Mapping() as truth, Mapping() as data):
                for name, value in {**truth, **data}.items():
                    if value is ...:
                        raise InputError(f"{label}: '{name}' is still to be filled in.")
                return dict(truth), dict(data)
            case other:
                raise InputError(
                    f"{label} must return (truth, data), two dicts, not {other!r:.80}."
                )


class PriorObserveSimulator:
    """Two functions, `prior(rng, data) -> truth` and `observe(rng, truth, data) -> data`."""

    def __init__(self, prior: str, observe: str, fixed_data: Values) -> None:
        self._prior, self._observe = UserFunction(prior), UserFunction(observe)
        self._fixed_data = fixed_data

    def simulate(self, rng: np.random.Generator, index: int) -> tuple[Values, Values]:
        truth = self._prior.call_for_dict(rng, dict(self._fixed_data))
        data = self._observe.call_for_dict(rng, copy_with_arrays(truth), dict(self._fixed_data))
        return truth, data
