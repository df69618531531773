"""Checks data against a program's `data` block, so that all engines report the same errors.

stanli compares only the number of elements, and would accept a transposed matrix.
"""

import numpy as np

from flatrank.core.errors import InputError, suggest_alternative
from flatrank.core.types import DataError, Values
from flatrank.core.variables import to_numeric_array
from flatrank.stan.coercion import MAX_INTEGER, coerce_to_declared_types
from flatrank.stan.program import Declaration, StanProgram
from flatrank.stan.sizes import compute_declared_shape


def select_program_data(program: StanProgram, data: Values) -> Values:
    """Return the variables of `data` that `program` declares, in their declared types.

    Raise `InputError` for a missing variable or a wrong type or shape, and `DataError` for a value
    that another simulation may not have.
    """
    data = coerce_to_declared_types(data, program.data)
    selected: Values = {}
    for name, declaration in program.data.items():
        shape = compute_declared_shape(declaration, selected)
        if any(size is not None and size < 0 for size in shape):
            raise DataError(f"{_locate_declaration(declaration)} has the negative size {shape}.")
        if name not in data and 0 not in shape:
            raise InputError(
                f"{program.files[0].name} needs the data variable '{name}', which neither the "
                f"study's `data` nor the simulator gives.{suggest_alternative(name, data)}"
            )
        selected[name] = data.get(name, [])
        if declaration.base_type in ("int", "real"):
            _check_value(declaration, selected[name], shape)
    return selected


def _check_value(declaration: Declaration, value: object, shape: tuple[int | None, ...]) -> None:
    array = to_numeric_array(value)
    if array is None:
        kind = "text" if isinstance(value, str) else "not a regular array of numbers"
        location = _locate_declaration(declaration)
        raise InputError(f"{location} cannot take {value!r:.60}, which is {kind}.")
    if not array.size and (0 in shape or None in shape):
        return
    sizes = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or any(size not in (None, actual) for size, actual in sizes):
        expected = ", ".join("any" if size is None else str(size) for size in shape)
        raise InputError(
            f"{_locate_declaration(declaration)} needs the shape ({expected}), but the data's "
            f"'{declaration.name}' has the shape ({', '.join(map(str, array.shape))})."
        )
    if declaration.base_type == "int":
        location = _locate_declaration(declaration)
        if (is_out_of_range := ~(np.abs(array) <= MAX_INTEGER)).any():
            raise DataError(
                f"{location} cannot take {array[is_out_of_range][0]:.4g}, since Stan's integers "
                "overflow at 2^31. A narrower prior avoids such data."
            )
        if array.dtype.kind == "f":
            raise InputError(f"{location} needs integers, but has {array[array % 1 != 0][0]}.")


def _locate_declaration(declaration: Declaration) -> str:
    return f"{declaration.file.name}, line {declaration.line}: `{declaration.text}`"
