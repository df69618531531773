"""The data that each external simulation was fitted to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from flatrank.core.data_files import list_simulation_files, read_data
from flatrank.core.errors import InputError
from flatrank.core.types import Values
from flatrank.core.variables import copy_with_arrays, to_numeric_array
from flatrank.external.fits import map_files_to_simulations


@dataclass(frozen=True)
class SimulatedData:
    source: str = ""  # empty if no data were given
    fixed: Values = field(default_factory=dict)  # the variables that all simulations share
    varying: dict[str, Values] = field(default_factory=dict)  # by simulation label

    def get_varying_data(self, label: str) -> Values:
        if self.source and label not in self.varying:
            raise InputError(f"{self.source} has no data for simulation {label}.")
        return self.varying.get(label, {})


def split_fixed_data(datasets: Iterable[tuple[str, Values]], source: str) -> SimulatedData:
    """Separate the variables that are equal in all (label, data) pairs from the others."""
    by_label: dict[str, Values] = {}
    fixed: Values = {}
    for label, data in datasets:
        fixed = {
            name: value
            for name, value in (fixed if by_label else data).items()
            if name in data and _is_equal(value, data[name])
        }
        by_label[label] = data | fixed  # equal values share their memory
    varying = {
        label: {name: value for name, value in data.items() if name not in fixed}
        for label, data in by_label.items()
    }
    return SimulatedData(source, fixed, varying)


def list_data_files(directory: Path) -> list[Path]:
    if not directory.is_dir() or not (files := list_simulation_files(directory)):
        raise InputError(
            f"--data must be a directory with one JSON file per simulation, but '{directory}' "
            f"{'has no JSON file' if directory.is_dir() else 'is not a directory'}."
        )
    return files


def read_data_directory(directory: Path, labels: Iterable[str]) -> SimulatedData:
    """Read one JSON file per simulation. Its stem is the label, or its name has the number."""
    files = list_data_files(directory)
    files_by_label = {file.stem: file for file in files}
    if not all(label.isdecimal() or label in files_by_label for label in labels):
        raise InputError(
            f"{directory}: simulations that are not numbered need files named <simulation>.json."
        )
    if all(label.isdecimal() for label in labels):
        files_by_label = map_files_to_simulations(files)
    datasets = ((label, _read_data_file(file)) for label, file in files_by_label.items())
    return split_fixed_data(datasets, str(directory))


def _read_data_file(file: Path) -> Values:
    content: Mapping[str, Any] = read_data(file)
    is_precomputed = content.keys() == {"truth", "data"} and isinstance(content["data"], dict)
    return copy_with_arrays(content["data"] if is_precomputed else content)


def _is_equal(first: Any, second: Any) -> bool:
    first_array, second_array = to_numeric_array(first), to_numeric_array(second)
    if first_array is None or second_array is None:
        return first is second
    return np.array_equal(first_array, second_array, equal_nan=True)
