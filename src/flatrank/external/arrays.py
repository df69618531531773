"""Validates the arrays given to `flatrank.check`, and splits them by simulation."""

from collections.abc import Iterator, Mapping, Sized
from typing import Any

import numpy as np

from flatrank.core.errors import InputError
from flatrank.core.types import Variables
from flatrank.core.variables import copy_with_arrays, to_numeric_array
from flatrank.external.fits import ExternalFit
from flatrank.external.simulated_data import SimulatedData, split_fixed_data


def convert_arrays(values: Any, parameter: str, axis_names: tuple[str, ...]) -> Variables:
    """Return `values` as numeric arrays that agree in the sizes of the leading `axis_names`."""
    expected_shape = f"({', '.join(axis_names)}, ...)"
    if not hasattr(values, "items") or not len(values):
        raise InputError(f"{parameter} must be a dict of arrays of shape {expected_shape}.")
    arrays: Variables = {}
    for name, value in values.items():
        array = to_numeric_array(value)
        if array is None or array.ndim < len(axis_names) or 0 in array.shape[: len(axis_names)]:
            actual = "is not a numeric array" if array is None else f"has shape {array.shape}"
            raise InputError(f"{parameter}['{name}'] {actual}, but must be {expected_shape}.")
        first_name, first = next(iter(arrays.items()), (name, array))
        if array.shape[: len(axis_names)] != first.shape[: len(axis_names)]:
            raise InputError(
                f"{parameter}['{name}'] has shape {array.shape} and {parameter}['{first_name}'] "
                f"has {first.shape}, but both must be {expected_shape}."
            )
        arrays[str(name)] = array
    return arrays


def count_simulations(draws: Variables, truth: Variables) -> int:
    draw_count, truth_count = (len(next(iter(arrays.values()))) for arrays in (draws, truth))
    if draw_count != truth_count:
        raise InputError(
            f"draws has {draw_count:,} simulations and truth has {truth_count:,}. "
            "The first axis of every array must be the simulation."
        )
    return draw_count


def pair_arrays(draws: Variables, truth: Variables) -> Iterator[tuple[Variables, ExternalFit]]:
    for index in range(count_simulations(draws, truth)):
        fit = ExternalFit(str(index), {name: array[index] for name, array in draws.items()})
        yield {name: array[index, ...] for name, array in truth.items()}, fit


def split_data_arrays(data: Mapping[str, Any] | None, simulation_count: int) -> SimulatedData:
    """Each value has one entry per simulation, or is a scalar that all simulations share."""
    if data is None:
        return SimulatedData()
    if not hasattr(data, "items"):
        raise InputError("data must be a dict of arrays of shape (simulation, ...).")
    columns = {}
    for name, value in data.items():
        if not isinstance(value, list | tuple):
            value = np.asarray(value)
            value = [value[()]] * simulation_count if value.ndim == 0 else value
        if isinstance(value, Sized) and len(value) != simulation_count:
            raise InputError(
                f"data['{name}'] has length {len(value):,}, but there are {simulation_count:,} "
                "simulations. Repeat an array that all of them share with numpy.broadcast_to."
            )
        columns[str(name)] = value
    datasets = (
        (str(index), {name: _convert_list(values[index]) for name, values in columns.items()})
        for index in range(simulation_count)
    )
    return split_fixed_data(datasets, "data")


def _convert_list(value: Any) -> Any:
    return copy_with_arrays({"": value})[""] if isinstance(value, list) else value
