"""The static types of Stan expressions, which decide what an operator means in numpy."""

from collections.abc import Sequence
from typing import NamedTuple

from flatrank.derivation.nodes import UnsupportedError
from flatrank.stan import syntax
from flatrank.stan.parser import DIMENSION_COUNTS
from flatrank.stan.program import get_base_type


class ValueType(NamedTuple):
    element: str  # "int", "real", "vector", "row_vector" or "matrix"
    array_dimension_count: int = 0

    @property
    def dimension_count(self) -> int:
        return self.array_dimension_count + DIMENSION_COUNTS[self.element]

    @property
    def is_scalar(self) -> bool:
        return self.dimension_count == 0

    @property
    def dtype(self) -> str:
        return "int" if self.element == "int" else "float"


INT, REAL, VECTOR, ROW_VECTOR, MATRIX = map(
    ValueType, ("int", "real", "vector", "row_vector", "matrix")
)


def convert_declared_type(declared: syntax.SizedType | syntax.UnsizedType) -> ValueType:
    base_type = get_base_type(declared.name)
    if base_type in ("tuple", "complex"):
        raise UnsupportedError(declared, f"{base_type} values are not supported")
    element = "real" if declared.name == "void" else declared.name
    if element not in ("int", "real", "row_vector"):
        element = "vector" if DIMENSION_COUNTS[element] == 1 else "matrix"
    if isinstance(declared, syntax.SizedType):
        return ValueType(element, len(declared.array_sizes))
    return ValueType(element, declared.array_dimension_count)


def promote_types(types: Sequence[ValueType]) -> ValueType:
    """Return the type with the most dimensions, and among those prefer real to int."""
    return max(
        types, key=lambda value_type: (value_type.dimension_count, value_type.dtype != "int")
    )


def convert_to_real(value_type: ValueType) -> ValueType:
    return value_type._replace(element="real") if value_type.element == "int" else value_type


def infer_indexed_type(base: ValueType, are_single: Sequence[bool]) -> ValueType:
    """Return the type of `base[...]`. `are_single` tells which indices are single integers."""
    array_count = base.array_dimension_count
    remaining_count = array_count - sum(are_single[:array_count])
    is_row_single, is_column_single = (*are_single[array_count:], False, False)[:2]
    element = base.element
    if element == "matrix" and is_row_single != is_column_single:
        element = "row_vector" if is_row_single else "vector"
    elif is_row_single:
        element = "real"
    return ValueType(element, remaining_count)


def infer_product_type(left: ValueType, right: ValueType) -> ValueType:
    """Return the type of a product of two vectors or matrices."""
    has_rows, has_columns = left != ROW_VECTOR, right != VECTOR
    return [[REAL, ROW_VECTOR], [VECTOR, MATRIX]][has_rows][has_columns]


def infer_result_type(rule: str, arguments: Sequence[ValueType]) -> ValueType:
    """Return a function's result type from its `result_rule` in `runtime.FUNCTIONS`."""
    match rule:
        case "elementwise":
            return convert_to_real(promote_types(arguments or [REAL]))
        case "first":
            return arguments[0]
        case "promoted":
            return promote_types(arguments)
        case "reduction":
            return INT if all(argument.element == "int" for argument in arguments) else REAL
        case "log_sum_exp":
            return convert_to_real(promote_types(arguments)) if len(arguments) == 2 else REAL
        case "int_array":
            return ValueType("int", 1)
        case "quad_form":
            return REAL if arguments[1] == VECTOR else MATRIX
        case "append_row":
            return MATRIX if {MATRIX, ROW_VECTOR} & set(arguments) else VECTOR
        case "append_col":
            return MATRIX if {MATRIX, VECTOR} & set(arguments) else ROW_VECTOR
        case "rep_array":
            element, array_count = arguments[0]
            return ValueType(element, array_count + len(arguments) - 1)
        case "to_array_1d":
            return ValueType("int" if arguments[0].element == "int" else "real", 1)
        case "ode":
            element, array_count = convert_to_real(arguments[0])
            return ValueType(element, array_count + 1)
    return ValueType(rule)
