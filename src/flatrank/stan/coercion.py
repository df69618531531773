"""Conversion of Python values to the types that a Stan program declares."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from flatrank.core.types import Values
from flatrank.core.variables import to_numeric_array
from flatrank.stan.program import Declaration

MAX_INTEGER = 2**31 - 1


def coerce_to_declared_types(
    values: Mapping[str, Any], declarations: Mapping[str, Declaration]
) -> Values:
    """Return `values` in their declared type and shape where that is lossless: 10.0 for an int."""
    result = dict(values)
    for name in declarations.keys() & values.keys():
        declaration, array = declarations[name], to_numeric_array(values[name])
        if declaration.base_type not in ("int", "real") or array is None:
            continue
        if array.size == 1:
            array = array.reshape((1,) * declaration.dimension_count)
        is_int = declaration.base_type == "int" or array.dtype.kind == "b"
        if is_int and (np.abs(array) <= MAX_INTEGER).all() and (array % 1 == 0).all():
            array = array.astype(int)

        result[name] = array if array.ndim else array.item()
    return result
