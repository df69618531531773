"""Finds simulated data elements that never change the gradient of a program's log density.

No rank test has the power to see one ignored row among hundreds. This probe replaces elements by
their values in another simulation, and compares gradients. An element counts as unused only after
many data sets, since a model may read it in some and not in others, as with censoring.
"""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from flatrank.backends.stan.engine import EVALUATION_SETTINGS, StanEngine
from flatrank.core.types import FitError, Values
from flatrank.core.variables import format_element_name, to_numeric_array
from flatrank.stan.data_usage import list_fully_read_data
from flatrank.stan.program import StanProgram

MAX_PROBED_ELEMENTS = 4000
# Each probe binds all of the data, so with large data fewer elements are probed.
MAX_BOUND_VALUES = 20_000_000
MAX_DATASET_COUNT = 400
_MAX_UNSCREENED_SIZE = 256  # larger multidimensional variables are screened first
_MIN_CONFIRMATION_COUNT = 40  # consecutive data sets that show no further element to be used

_Element = tuple[str, tuple[int, ...]]


def list_probed_variables(program: StanProgram) -> list[str]:
    """Return the data that are no sizes, and that `program` may read only in part."""
    declarations = [*program.data.values(), *program.parameters.values()]
    excluded = list_fully_read_data(program).union(*(d.size_names for d in declarations))
    return [name for name in program.data if name not in excluded]


def find_unused_data(
    engine: StanEngine, fixed_data: Values, simulated_datasets: Iterable[Values]
) -> tuple[list[str], int]:
    """Return the unused elements, and the number of elements that were not probed.

    The elements are those of the first of `simulated_datasets`, which is consumed lazily.
    """
    datasets = (
        {
            name: array
            for name, value in data.items()
            if (array := to_numeric_array(value)) is not None
        }
        for data in simulated_datasets
    )
    first = next(datasets, {})
    names = [name for name in list_probed_variables(engine.program) if name in first]
    shapes = {name: first[name].shape for name in names}
    elements = [(name, index) for name in names for index in np.ndindex(shapes[name])]
    screening = [(name, index) for name in names for index in _list_screening_indices(shapes[name])]
    arrays = map(to_numeric_array, (fixed_data | first).values())
    value_count = sum(array.size for array in arrays if array is not None)
    max_count = min(MAX_PROBED_ELEMENTS, MAX_BOUND_VALUES // max(value_count, 1))
    datasets_by_pass = itertools.tee(itertools.chain([first], datasets))
    probed = _select_evenly(screening, max_count)
    unused = _list_unused(engine, fixed_data, datasets_by_pass[0], probed)
    if unused and len(screening) < len(elements):
        probed = sorted({*_select_evenly(elements, max_count), *unused})
        unused = _list_unused(engine, fixed_data, datasets_by_pass[1], probed)
    return [format_element_name(*element) for element in unused], len(elements) - len(probed)


def _list_screening_indices(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Return the corners, and an element at each index of each axis.

    A wrong loop bound or slice leaves out a whole row, column or triangle, and so one of these.
    """
    if math.prod(shape) <= _MAX_UNSCREENED_SIZE:
        return list(np.ndindex(shape))
    diagonal = (tuple(i % length for length in shape) for i in range(max(shape)))
    return sorted({*diagonal, *itertools.product(*((0, length - 1) for length in shape))})


def _select_evenly(elements: list[_Element], max_count: int) -> list[_Element]:
    indices = np.linspace(0, len(elements) - 1, min(len(elements), max_count))
    return [elements[index] for index in indices.round().astype(int)]


def _list_unused(
    engine: StanEngine, fixed_data: Values, datasets: Iterator[Values], candidates: list[_Element]
) -> list[_Element]:
    change_counts = dict.fromkeys(candidates, 0)
    confirmation_count = 0
    for data, other in itertools.pairwise(datasets if candidates else ()):
        changed = [element for element in change_counts if _differs_between(element, data, other)]
        try:
            used = set(_GradientProbe(engine, fixed_data | data, other).list_used(changed))
        except FitError:
            continue
        change_counts = {e: count for e, count in change_counts.items() if e not in used}
        for element in set(changed) - used:
            change_counts[element] += 1
        confirmation_count = 0 if used else confirmation_count + 1
        if not change_counts or confirmation_count >= _MIN_CONFIRMATION_COUNT:
            break
    # An element that seldom varies has had too few chances to show an effect.
    min_count = _MIN_CONFIRMATION_COUNT // 8
    is_confirmed = confirmation_count >= _MIN_CONFIRMATION_COUNT
    return [e for e, count in change_counts.items() if is_confirmed and count >= min_count]


def _differs_between(element: _Element, data: Values, other: Values) -> bool:
    name, index = element
    try:
        return bool(data[name][index] != other[name][index])
    except LookupError:  # the shape varies between simulations
        return False


class _GradientProbe:
    """Compares gradients at one random point, given `data` with elements taken from `other`."""

    def __init__(self, engine: StanEngine, data: Values, other: Values) -> None:
        self._engine, self._data, self._other = engine, data, other
        engine.bind_data(data)
        columns = engine.run_method(EVALUATION_SETTINGS, None, seed=1).columns
        self._point = engine.extract_parameters(columns, (0, 0))
        self._gradient = engine.compute_gradient(self._point)

    def list_used(self, elements: list[_Element]) -> list[_Element]:
        """Try all `elements` at once, since after the first data set few are left that are used."""
        if not elements or not self._changes_gradient(elements):
            return []
        return [element for element in elements if self._changes_gradient([element])]

    def _changes_gradient(self, elements: list[_Element]) -> bool:
        dtypes = {
            name: np.result_type(self._data[name], self._other[name]) for name in dict(elements)
        }
        replaced = {name: self._data[name].astype(dtype) for name, dtype in dtypes.items()}
        for name, index in elements:
            replaced[name][index] = self._other[name][index]
        try:
            self._engine.bind_data(self._data | replaced)
            return not np.array_equal(self._engine.compute_gradient(self._point), self._gradient)
        except FitError:
            return True  # the program checked the value
