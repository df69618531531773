"""The shape that a declaration has for given data."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from flatrank.stan import syntax
from flatrank.stan.parser import DIMENSION_COUNTS
from flatrank.stan.program import Declaration

# Sizes are integers, and not negative where they matter, so division rounds down.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%/%": operator.floordiv,
    "%": operator.mod,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "sum": np.sum,
    "prod": np.prod,
    "max": lambda *values: np.max(values),
    "min": lambda *values: np.min(values),
    "size": len,
    "num_elements": np.size,
}


def compute_declared_shape(
    declaration: Declaration, data: Mapping[str, Any]
) -> tuple[int | None, ...]:
    """Return the size of each dimension. None stands for a size that only an engine can compute."""
    sizes = declaration.type.sizes
    if len(sizes) < DIMENSION_COUNTS[declaration.type_name]:
        sizes *= 2  # a square matrix
    return tuple(_compute_size(size, data) for size in (*declaration.type.array_sizes, *sizes))


def _compute_size(expression: syntax.Expression, data: Mapping[str, Any]) -> int | None:
    try:
        return int(_evaluate_expression(expression, data))
    except (LookupError, TypeError, ValueError, ZeroDivisionError):
        return None


def _evaluate_expression(expression: syntax.Expression, data: Mapping[str, Any]) -> Any:
    match expression:
        case syntax.Literal(value=value):
            return value
        case syntax.Variable(name=name):
            return data[name]
        case syntax.Binary(operator=name, left=left, right=right):
            return _OPERATIONS[name](*(_evaluate_expression(e, data) for e in (left, right)))
        case syntax.Call(name=name, arguments=arguments):
            return _OPERATIONS[name](*(_evaluate_expression(e, data) for e in arguments))
        case syntax.Conditional(condition=condition, if_true=if_true, if_false=if_false):
            branch = if_true if _evaluate_expression(condition, data) else if_false
            return _evaluate_expression(branch, data)
        case syntax.Indexed(base=base, indices=indices):
            index = tuple(_evaluate_expression(e, data) - 1 for e in indices)
            return np.asarray(_evaluate_expression(base, data))[index]
    raise LookupError(type(expression).__name__)
