"""Simulations that were computed beforehand and stored as JSON files."""

import numpy as np

from flatrank.core.data_files import list_simulation_files, read_data
from flatrank.core.errors import InputError
from flatrank.core.types import Values
from flatrank.core.variables import copy_with_arrays


class PrecomputedSimulator:
    def __init__(self, directory: str) -> None:
        self._files = list_simulation_files(directory)

    def simulate(self, rng: np.random.Generator, index: int) -> tuple[Values, Values]:
        match read_data(self._files[index]):
            case {"truth": dict(truth), "data": dict(data)}:
                return copy_with_arrays(truth), copy_with_arrays(data)
            case _:
                form = '{"truth": {...}, "data": {...}}'
                raise InputError(f"{self._files[index].name} must have the form {form}.")
