"""Named arrays, and their elements under Stan's names."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from flatrank.core.errors import InputError
from flatrank.core.types import Values, Variables

Shapes = tuple[tuple[str, tuple[int, ...]], ...]


def to_variables(values: Mapping[str, Any], source: str) -> Variables:
    """Numeric arrays by name. A tuple's slots become variables: `pair.1`, `pairs[3].2`."""
    variables: Variables = {}
    for name, value in values.items():
        if isinstance(value, tuple):
            value = dict(enumerate(value, 1))
        if isinstance(value, dict):
            variables |= to_variables({f"{name}.{k}": v for k, v in value.items()}, source)
        elif isinstance(value, list) and _contains_tuples(value):
            prefix = f"{name[:-1]}," if name.endswith("]") else f"{name}["
            variables |= to_variables({f"{prefix}{i}]": v for i, v in enumerate(value, 1)}, source)
        elif (array := to_numeric_array(value)) is not None:
            variables[str(name)] = array
        else:
            raise InputError(f"{source}: '{name}' is not a number or a regular array of numbers.")
    return variables


def nest_variables(variables: Variables) -> Values:
    """The inverse of `as_variables`: slots go back into tuples, and scalars become numbers."""
    tree: dict[Any, Any] = {}
    for name, array in variables.items():
        root, suffix = get_root_name(name), name[len(get_root_name(name)) :]
        if not re.fullmatch(r"(\[[\d,]+\]|\.\d+)+", suffix):
            root, suffix = name, ""
        *steps, last = [root, *re.findall(r"\.\d+|\d+", suffix)]
        node = tree
        for step in steps:
            node = node.setdefault(step, {})
        node[last] = array[()]
    return {name: _collapse_node(node) for name, node in tree.items()}


def _collapse_node(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    children = [
        _collapse_node(node[key]) for key in sorted(node, key=lambda key: int(key.lstrip(".")))
    ]
    return tuple(children) if next(iter(node)).startswith(".") else children


def to_numeric_array(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return array if array.dtype.kind in "biufc" else None


def _contains_tuples(value: Any) -> bool:
    while isinstance(value, list) and value:
        value = value[0]
    return isinstance(value, tuple | dict)


def copy_with_arrays(values: Mapping[str, Any], writeable: bool = True) -> Values:
    """A copy in which lists of numbers are arrays, and arrays share no memory with the original."""
    converted = dict(values)
    for name, value in values.items():
        if isinstance(value, list | np.ndarray) and (array := to_numeric_array(value)) is not None:
            converted[name] = array.copy()
            converted[name].flags.writeable = writeable
    return converted


def split_complex(variables: Variables) -> Variables:
    parts = {}
    for name, array in variables.items():
        if array.dtype.kind == "c":
            parts[f"{name}.real"], parts[f"{name}.imag"] = array.real, array.imag
        else:
            parts[name] = array
    return parts


def get_root_name(name: str) -> str:
    """The declared variable that an element, slot or part belongs to."""
    return name.partition("[")[0].partition(".")[0]


def format_element_name(name: str, index: tuple[int, ...]) -> str:
    if not index:
        return name
    stem, part = (name[:-5], name[-5:]) if name.endswith((".real", ".imag")) else (name, "")
    return f"{stem}[{','.join(str(i + 1) for i in index)}]{part}"


@lru_cache(maxsize=32)
def list_element_names(shapes: Shapes) -> tuple[str, ...]:
    """The names of all elements, in the order that `flattened` gives them."""
    return tuple(format_element_name(name, i) for name, shape in shapes for i in np.ndindex(shape))


def flatten_variables(
    variables: Variables, leading_axis_count: int = 0
) -> tuple[tuple[str, ...], np.ndarray]:
    """Element names, and an array with a row for each and the variables' leading axes after it."""
    names = list_element_names(
        tuple((name, a.shape[leading_axis_count:]) for name, a in variables.items())
    )
    rows = [
        array.reshape(*array.shape[:leading_axis_count], -1).transpose(
            leading_axis_count, *range(leading_axis_count)
        )
        for array in variables.values()
        if array.size
    ]
    flat = np.empty((len(names), *(rows[0].shape[1:] if rows else ())))
    return names, np.concatenate(rows, out=flat) if rows else flat
