"""Converts data of any ordinary type to named arrays: numeric ones, or strings for categories."""

import dataclasses
from collections.abc import Iterator, Mapping, Sized
from types import ModuleType
from typing import Any

import numpy as np

from flatrank.core.types import Variables
from flatrank.core.variables import split_complex, to_numeric_array

_MAX_DEPTH = 8
_MAX_PADDED_SIZE = 1 << 20


def convert_to_arrays(values: Mapping[str, Any]) -> tuple[Variables, tuple[str, ...]]:
    """Return the non-empty arrays in `values`, and the names of the values that have no array."""
    converted = [
        item for name, value in values.items() for item in _convert_value(str(name), value, 0)
    ]
    arrays = {name: array for name, array in converted if array is not None and array.size}
    return split_complex(arrays), tuple(name for name, array in converted if array is None)


def _convert_value(name: str, value: Any, depth: int) -> Iterator[tuple[str, np.ndarray | None]]:
    if type(value) is np.ndarray and value.dtype.kind in "biufc":
        yield name, value
    elif depth > _MAX_DEPTH:
        yield name, None
    elif (members := _get_members(value)) is not None:
        for key, member in members.items():
            yield from _convert_value(f"{name}.{key}", member, depth + 1)
    elif hasattr(value, "toarray"):  # a sparse matrix
        yield from _convert_value(name, value.toarray(), depth + 1)
    elif isinstance(value, np.ma.MaskedArray) and value.dtype.kind in "biuf":
        yield name, np.ma.filled(value.astype(float), np.nan)
    elif isinstance(value, set | frozenset):
        yield from _convert_value(name, sorted(value, key=str), depth + 1)
    elif value is not None:
        try:
            array = np.asarray(value)
        except ValueError:  # a ragged sequence
            array = np.fromiter(value, object)
        except (TypeError, RuntimeError):  # such as a tensor on another device
            yield name, None
            return
        yield from _convert_array(name, array, depth)


def _get_members(value: Any) -> Mapping[Any, Any] | None:
    """Return the columns of a table or the fields of a structure, or None for any other value."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, np.ndarray | np.void):
        return {key: value[key] for key in value.dtype.names} if value.dtype.names else None
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "columns"):  # a table of pandas, polars or pyarrow
        keys = value.column_names if hasattr(type(value), "column_names") else value.columns
        return {key: value[key] for key in keys}
    if isinstance(value, list | tuple) and value and _get_members(value[0]) is not None:
        rows = [_get_members(row) or {} for row in value]
        keys = dict.fromkeys(key for row in rows for key in row)
        return {key: [row.get(key) for row in rows] for key in keys}
    if isinstance(value, Sized | ModuleType) or callable(value) or hasattr(value, "shape"):
        return None
    attributes = getattr(value, "__dict__", {})
    return {key: item for key, item in attributes.items() if not key.startswith("_")} or None


def _convert_array(
    name: str, array: np.ndarray, depth: int
) -> Iterator[tuple[str, np.ndarray | None]]:
    kind = array.dtype.kind
    if kind in "biufc":
        yield name, array
    elif kind in "mM":
        yield name, np.where(np.isnat(array), np.nan, array.astype(np.int64))
    elif kind == "O" and any(map(_is_container, array.flat)):
        if (padded := _pad_rows(array.ravel().tolist())) is not None:
            yield name, padded
        else:
            for number, item in enumerate(array.flat, 1):
                yield from _convert_value(f"{name}[{number}]", item, depth + 1)
    elif array.ndim == 2:  # rows of mixed types
        for number, column in enumerate(array.T, 1):
            yield from _convert_array(f"{name}[:,{number}]", column, depth + 1)
    elif kind == "O" and not all(map(_is_scalar, array.flat)):
        yield name, None
    else:
        yield name, _convert_scalars(array)


def _is_container(value: Any) -> bool:
    return isinstance(value, Sized) and not isinstance(value, str | bytes)


def _is_scalar(value: Any) -> bool:
    """Return whether `value` is a number, or has a text form as dates and enumerations do."""
    return value is None or np.isscalar(value) or type(value).__str__ is not object.__str__


def _convert_scalars(array: np.ndarray) -> np.ndarray:
    """Return floats if every item is a number or is missing, and otherwise strings."""
    text = array.astype(str)
    is_missing = np.isin(text, ["None", "<NA>", ""])
    try:
        return np.where(is_missing, np.nan, array.astype(object)).astype(float)
    except (TypeError, ValueError):
        return text


def _pad_rows(rows: list[Any]) -> np.ndarray | None:
    """Return ragged numeric rows as a matrix padded with NaN, or None if that is not possible."""
    arrays = [to_numeric_array(row) for row in rows]
    vectors = [array.ravel() for array in arrays if array is not None and array.dtype.kind != "c"]
    sizes = np.array([len(vector) for vector in vectors])
    if len(vectors) < len(rows) or len(rows) * sizes.max() > _MAX_PADDED_SIZE:
        return None
    padded = np.full((len(rows), sizes.max()), np.nan)
    padded[np.arange(sizes.max()) < sizes[:, None]] = np.concatenate(vectors)
    return padded
