"""Checks that the simulators of a `models` study give random data of the same form."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations

import numpy as np

from flatrank.core.errors import InputError
from flatrank.core.types import FitError, Values
from flatrank.simulation.data_arrays import convert_to_arrays
from flatrank.simulation.rng_check import check_rng_dependence
from flatrank.simulators.base import Simulator

_DATASET_COUNT = 16
_REMEDY = "Marginal likelihoods are comparable only if all models describe the same data."

ShapeSets = dict[str, set[tuple[int, ...]]]


def check_simulated_data(simulators: Mapping[str, Simulator]) -> None:
    """Raise `InputError` if a variable's presence or shape tells which model simulated it."""
    shapes = {name: _collect_shapes(simulator) for name, simulator in simulators.items()}
    for first, second in combinations([name for name in shapes if shapes[name] is not None], 2):
        _compare_shapes(first, shapes[first] or {}, second, shapes[second] or {})


def _collect_shapes(simulator: Simulator) -> ShapeSets | None:
    """Return the shapes that each variable takes, or None if every simulation fails."""
    datasets = []
    for index in range(_DATASET_COUNT):
        rng = np.random.default_rng(index)
        initial_state = rng.bit_generator.state
        with suppress(FitError):
            datasets.append(simulator.simulate(rng, index)[1])
            if not index and rng.bit_generator.state == initial_state:
                check_rng_dependence(
                    lambda other_rng: _list_numeric_arrays(simulator.simulate(other_rng, 0)[1]),
                    _list_numeric_arrays(datasets[0]),
                    "simulator",
                )
    shapes: ShapeSets = {}
    for data in datasets:
        for name, value in data.items():
            is_array = isinstance(value, list | np.ndarray | np.generic | int | float)
            arrays = convert_to_arrays({name: value})[0]
            shape = arrays[name].shape if is_array and name in arrays else (0,)
            shapes.setdefault(name, set()).add(shape if np.prod(shape) != 1 else ())
    return shapes if datasets else None


def _list_numeric_arrays(data: Values) -> list[np.ndarray]:
    return [array for array in convert_to_arrays(data)[0].values() if array.dtype.kind != "U"]


def _compare_shapes(
    first: str, first_shapes: ShapeSets, second: str, second_shapes: ShapeSets
) -> None:
    for name in sorted(first_shapes.keys() ^ second_shapes.keys()):
        present, absent = (first, second) if name in first_shapes else (second, first)
        raise InputError(
            f"models: the simulator of '{present}' returns the data '{name}', and that of "
            f"'{absent}' does not. {_REMEDY}"
        )
    for name, shapes in first_shapes.items():
        # Random sizes are part of the data, so only shapes that never vary are compared.
        if len(shapes) == len(second_shapes[name]) == 1 and shapes != second_shapes[name]:
            raise InputError(
                f"models: the data '{name}' have shape {min(shapes)} from the simulator of "
                f"'{first}', but {min(second_shapes[name])} from that of '{second}'. {_REMEDY}"
            )
