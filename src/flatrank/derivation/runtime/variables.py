"""Reading, indexing, checking and element-by-element drawing of Stan variables."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from flatrank.core.errors import InputError
from flatrank.derivation.runtime.distribution import CONSTRAINT_TOLERANCE, Shape, is_all_true
from flatrank.derivation.runtime.exceptions import DensityError, FlatPriorError, RejectionError
from flatrank.derivation.runtime.functions import cholesky_decompose

MAX_PASS_COUNT = 1000


def read_variable(
    values: Mapping[str, Any], name: str, shape: Shape = (), dtype: type = float
) -> Any:
    """Return `values[name]` as a scalar or an array, or raise InputError if it does not match."""
    if name not in values and 0 not in shape:
        raise InputError(f"'{name}' has no value. Add it to the data.")
    try:
        array = np.asarray(values.get(name, ()), float)
    except (TypeError, ValueError):
        raise InputError(f"'{name}' must be a number or a rectangular array of numbers.") from None
    if array.shape != shape and not (array.size == 0 and 0 in shape):
        expected = tuple(map(int, shape))
        raise InputError(f"'{name}' has shape {array.shape}, but is declared as {expected}.")
    if dtype is int and not np.all(np.isfinite(array) & (array == np.floor(array))):
        raise InputError(f"'{name}' is declared as int, but has a value that is not an integer.")
    array = array.reshape(shape).astype(dtype, copy=False)
    return int(array) if dtype is int and not shape else array[()]


def declare_array(shape: Shape, dtype: type = float) -> np.ndarray:
    """Return an array of Stan's initial values: NaN, or the least 32-bit integer."""
    return np.full(shape, -(2**31) if dtype is int else math.nan, dtype)


def require_prior(name: str, shape: Shape = ()) -> np.ndarray:
    """Raise FlatPriorError, unless the parameter `name` has no elements."""
    if 0 not in shape:
        raise FlatPriorError(name)
    return np.zeros(shape)


def require_defined(value: Any, dtype: type = float) -> Any:
    """Return `value` as `dtype`, or raise DensityError if it depends on an undrawn element."""
    if np.isnan(value).any():
        raise DensityError("a condition, index or function reads an element before it is drawn")
    return np.asarray(value, dtype)[()]


def to_offset(index: Any) -> Any:
    """Return `index - 1`, or raise IndexError where numpy would count from the end."""
    if not is_all_true(index >= 1):
        raise IndexError(f"index {index} is below 1")
    return index - 1


def create_outer_index(shape: Shape, *indices: Any) -> tuple[Any, ...]:
    """Return the numpy index that applies each of `indices` to its own axis, as Stan does."""
    selections = [np.arange(size)[index] for size, index in zip(shape, indices, strict=False)]
    mesh = iter(np.ix_(*(selection for selection in selections if selection.ndim)))
    return tuple(next(mesh) if selection.ndim else selection for selection in selections)


def is_within_bounds(value: Any, lower: Any = -math.inf, upper: Any = math.inf) -> bool:
    return is_all_true((value >= lower) & (value <= upper))


def check_constraint(name: str, value: Any, type_name: str = "real", **bounds: Any) -> None:
    """Raise RejectionError unless `value` satisfies its declared type and bounds."""
    if (bounds and not is_within_bounds(value, **bounds)) or not _has_type(value, type_name):
        raise RejectionError(f"'{name}' violates its declared constraint")


def _has_type(value: Any, type_name: str) -> bool:
    def is_close(actual: Any, expected: Any) -> bool:
        return is_all_true(abs(actual - expected) <= CONSTRAINT_TOLERANCE)

    match type_name:
        case "ordered":
            return is_all_true(np.diff(value) > 0)
        case "positive_ordered":
            return is_all_true(value >= 0) and _has_type(value, "ordered")
        case "simplex" | "row_stochastic_matrix":
            return is_all_true(value >= 0) and is_close(value.sum(-1), 1)
        case "column_stochastic_matrix":
            return _has_type(value.swapaxes(-1, -2), "simplex")
        case "unit_vector":
            return is_close(np.square(value).sum(-1), 1)
        case "sum_to_zero_vector":
            return is_close(value.sum(-1), 0)
        case "sum_to_zero_matrix":
            return is_close(value.sum(-1), 0) and is_close(value.sum(-2), 0)
        case "cov_matrix":
            is_symmetric = is_close(value, value.swapaxes(-1, -2))
            return is_symmetric and is_all_true(np.isfinite(cholesky_decompose(value)))
        case "corr_matrix":
            return is_close(value.diagonal(0, -2, -1), 1) and _has_type(value, "cov_matrix")
        case "cholesky_factor_cov":
            return is_all_true(value.diagonal(0, -2, -1) > 0) and not np.triu(value, 1).any()
        case "cholesky_factor_corr":
            return _has_type(value, "unit_vector") and _has_type(value, "cholesky_factor_cov")
    return True


class RandomArray:
    """A variable whose elements are drawn by several statements: `array[index].draw(rng, d)`.

    `values` is NaN where an element is not drawn yet. An element that no statement covers takes
    its value from `default`. Without a default it has a flat prior, or is missing from the data.
    """

    def __init__(self, name: str, shape: Shape, default: Any = None, dtype: type = float) -> None:
        self.name, self.default, self.dtype = name, default, dtype
        self.values = np.full(shape, math.nan)
        self.offsets = np.arange(self.values.size).reshape(shape)
        self.is_drawn = np.zeros(self.values.size, bool)
        self.is_covered = np.zeros(self.values.size, bool)
        self.pass_index: int | None = None  # None outside `iterate_passes`

    def __getitem__(self, index: Any) -> "_Selection":
        return _Selection(self, self.offsets[index])

    def get_result(self) -> Any:
        self.fill_uncovered_elements()
        return self.values.astype(self.dtype)[()]

    def fill_uncovered_elements(self) -> None:
        is_missing = ~self.is_covered & ~self.is_drawn
        if is_missing.any():
            if self.default is None:
                raise FlatPriorError(self.name)
            self.values.reshape(-1)[is_missing] = np.ravel(self.default)[is_missing]
            self.is_drawn |= is_missing


class _Selection(NamedTuple):
    array: RandomArray
    offsets: Any

    def draw(self, rng: np.random.Generator, distribution: Any) -> None:
        array, offsets = self
        if not array.pass_index:
            has_duplicates = offsets.ndim and len(np.unique(offsets)) < offsets.size
            if has_duplicates or not is_all_true(~array.is_covered[offsets]):
                raise DensityError(f"an element of '{array.name}' has more than one distribution")
            array.is_covered[offsets] = True
        if array.pass_index is not None:
            if is_all_true(array.is_drawn[offsets]):
                return
            mask = distribution.get_defined_mask(offsets.shape)
            mask &= ~array.is_drawn[offsets].any(axis=tuple(range(mask.ndim, offsets.ndim)))
            if not mask.any():
                return
            if mask.ndim:
                offsets, distribution = offsets[mask], distribution.select_elements(mask)
        array.values.flat[offsets] = distribution.draw(rng, offsets.shape)
        array.is_drawn[offsets] = True


def iterate_passes(*arrays: RandomArray) -> Iterator[None]:
    """Repeat a loop body until `arrays` are complete, for elements that depend on each other.

    Each pass draws the elements whose arguments are defined by then.
    """
    previous_count, pass_index = -1, 0
    while True:
        for array in arrays:
            array.pass_index = pass_index
        yield
        for array in arrays:
            array.fill_uncovered_elements()
        missing_count = sum(int(np.sum(~array.is_drawn)) for array in arrays)
        if missing_count == 0:
            return
        names = ", ".join(f"'{array.name}'" for array in arrays)
        if missing_count == previous_count:
            raise DensityError(f"the distribution of an element of {names} depends on itself")
        if pass_index >= 10 and missing_count > MAX_PASS_COUNT * (previous_count - missing_count):
            raise DensityError(
                f"drawing {names} takes more than {MAX_PASS_COUNT} passes over the model; move "
                "the distribution statement into the loop that computes its arguments"
            )
        previous_count, pass_index = missing_count, pass_index + 1
