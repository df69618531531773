"""Translates Stan expressions into Python source that uses numpy and the runtime module."""

import math
import re
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

from flatrank.derivation import value_types
from flatrank.derivation.nodes import UnsupportedError
from flatrank.derivation.normalisation import NameAllocator
from flatrank.derivation.runtime import FAMILIES, FUNCTIONS
from flatrank.derivation.value_types import INT, MATRIX, REAL, ROW_VECTOR, VECTOR, ValueType
from flatrank.stan import syntax

DENSITY_NAME = re.compile(r"(\w+)_(lu?p[dm]f|lcdf|lccdf|cdf)")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# Functions for which a vector is a column and a row vector is a row.
_ORIENTED_FUNCTIONS = re.compile(r"rows|cols|dims|(rows|columns)_dot_\w+|to_matrix|rep_matrix")


class Precedence(IntEnum):
    CONDITIONAL = 0
    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    SUM = 5
    PRODUCT = 6
    UNARY = 7
    ATOM = 8


class Code(NamedTuple):
    text: str
    type: ValueType
    precedence: int = Precedence.ATOM

    def add_parentheses(self, min_precedence: int = Precedence.ATOM) -> str:
        return self.text if self.precedence >= min_precedence else f"({self.text})"


# Given a call and its argument types: the Python name and result type of a user's function.
FunctionResolver = Callable[[syntax.Call, list[ValueType]], tuple[str, ValueType] | None]


def format_tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def _combine_operands(left: Code, operator: str, right: Code, value_type: ValueType) -> Code:
    precedence = Precedence.SUM if operator in "+-" else Precedence.PRODUCT
    text = f"{left.add_parentheses(precedence)} {operator} {right.add_parentheses(precedence + 1)}"
    return Code(text, value_type, precedence)


def _convert_to_matrix(code: Code) -> Code:
    suffix = {VECTOR: "[:, None]", ROW_VECTOR: "[None, :]"}.get(code.type)
    return Code(code.add_parentheses() + suffix, MATRIX) if suffix else code


class ExpressionTranslator:
    def __init__(self, names: NameAllocator, resolve_function: FunctionResolver) -> None:
        self.names, self._resolve_function = names, resolve_function
        self.types: dict[str, ValueType | syntax.SizedType] = {}
        self.incomplete_names: frozenset[str] = frozenset()  # may hold NaN for an undrawn element
        self.checks_indices = False

    def get_type(self, variable: syntax.Variable) -> ValueType:
        declared = self.types.get(variable.name)
        if declared is None:
            raise UnsupportedError(variable, f"the type of '{variable.name}' is unknown")
        if isinstance(declared, ValueType):
            return declared
        return value_types.convert_declared_type(declared)

    def translate_expression(self, node: syntax.Expression) -> Code:
        match node:
            case syntax.Literal(value=int() | float() as value):
                text = "np.inf" if value == math.inf else repr(value)
                return Code(text, INT if isinstance(value, int) else REAL)
            case syntax.Variable():
                return Code(self.names.get_python_name(node.name), self.get_type(node))
            case syntax.Unary(operator="!") | syntax.Binary(operator="&&" | "||"):
                return Code(f"int(bool({self.translate_condition(node).text}))", INT)
            case syntax.Binary() if node.operator in _COMPARISONS:
                return Code(f"int({self.translate_condition(node).text})", INT)
            case syntax.Unary(operator="'") | syntax.Call(name="transpose"):
                operand = self.translate_expression(syntax.list_children(node)[0])  # type: ignore[arg-type]
                if operand.type == MATRIX:
                    return Code(f"{operand.add_parentheses()}.T", MATRIX)
                return operand._replace(type=ROW_VECTOR if operand.type == VECTOR else VECTOR)
            case syntax.Unary():
                operand = self.translate_expression(node.operand)
                text = node.operator + operand.add_parentheses(Precedence.UNARY)
                return Code(text, operand.type, Precedence.UNARY)
            case syntax.Binary():
                return self._translate_arithmetic(node)
            case syntax.Conditional():
                first, second = (
                    self.translate_expression(node.if_true),
                    self.translate_expression(node.if_false),
                )
                condition = self.translate_condition(node.condition).add_parentheses(Precedence.OR)
                text = f"{first.add_parentheses(Precedence.OR)} if {condition} else {second.text}"
                value_type = value_types.promote_types([first.type, second.type])
                return Code(text, value_type, Precedence.CONDITIONAL)
            case syntax.Indexed():
                return self.translate_indexed(self.translate_expression(node.base), node.indices)
            case syntax.Container(kind="array" | "row_vector"):
                return self._translate_container(node)
            case syntax.Call():
                return self._translate_call(node)
        raise UnsupportedError(node, "tuple and complex values are not supported")

    def translate_defined(self, node: syntax.Expression) -> Code:
        """Translate an operand whose use would not propagate the NaN of an undrawn element."""
        code = self.translate_expression(node)
        if self.incomplete_names and self.incomplete_names & syntax.collect_variable_names(node):
            return Code(f"stan.require_defined({code.text}, {code.type.dtype})", code.type)
        return code

    def translate_condition(self, node: syntax.Expression) -> Code:
        match node:
            case syntax.Unary(operator="!"):
                operand = self.translate_condition(node.operand).add_parentheses(Precedence.NOT)
                return Code(f"not {operand}", INT, Precedence.NOT)
            case syntax.Binary(operator="&&" | "||"):
                level = Precedence.AND if node.operator == "&&" else Precedence.OR
                left, right = (self.translate_condition(x) for x in (node.left, node.right))
                text = f" {level.name.lower()} ".join(
                    x.add_parentheses(level) for x in (left, right)
                )
                return Code(text, INT, level)
            case syntax.Binary() if node.operator in _COMPARISONS:
                left, right = (self.translate_defined(x) for x in (node.left, node.right))
                texts = [x.add_parentheses(Precedence.SUM) for x in (left, right)]
                return Code(f" {node.operator} ".join(texts), INT, Precedence.COMPARISON)
        return self.translate_defined(node)

    def translate_shape(self, sizes: Sequence[syntax.Expression]) -> str:
        return format_tuple([self.translate_defined(size).text for size in sizes])

    def translate_offset(self, node: syntax.Expression, increment: int) -> Code:
        """Translate `node + increment`, and fold integer constants."""
        match node:
            case syntax.Literal(value=int(value)):
                return Code(str(value + increment), INT)
            case syntax.Binary(operator="+" | "-", right=syntax.Literal(value=int(value))):
                increment += value if node.operator == "+" else -value
                node = node.left
        code = self.translate_defined(node)
        if increment == 0:
            return code
        operator = "+" if increment > 0 else "-"
        return _combine_operands(code, operator, Code(str(abs(increment)), INT), code.type)

    def translate_indexed(
        self, base: Code, indices: Sequence[syntax.Expression], shape: str | None = None
    ) -> Code:
        """Translate `base[indices]`. `shape` is the source of the shape of `base`."""
        items: list[tuple[str, ...]] = []  # one text for an index, two for a slice
        are_single = []
        for index in indices:
            if isinstance(index, syntax.Slice):
                start = self.translate_offset(index.lower, -1).text if index.lower else ""
                stop = self.translate_defined(index.upper).text if index.upper else ""
                items.append(("" if start == "0" else start, stop))
                are_single.append(False)
                continue
            code = self.translate_offset(index, -1)
            if self.checks_indices:
                code = code._replace(text=f"stan.to_offset({self.translate_defined(index).text})")
            items.append((code.text,))
            are_single.append(code.type.is_scalar)
        multiple_count = sum(len(item) == 1 for item in items) - sum(are_single)
        if multiple_count > 1 or (multiple_count and len(items) > 2):
            texts = [f"np.s_[{':'.join(item)}]" if item[1:] else item[0] for item in items]
            shape = shape or f"{base.add_parentheses()}.shape"
            subscript = f"stan.create_outer_index({shape}, {', '.join(texts)})"
        else:
            subscript = ", ".join(map(":".join, items))
        value_type = value_types.infer_indexed_type(base.type, are_single)
        return Code(f"{base.add_parentheses()}[{subscript}]", value_type)

    def _translate_arithmetic(self, node: syntax.Binary) -> Code:
        left, right = self.translate_expression(node.left), self.translate_expression(node.right)
        operator = node.operator
        value_type = value_types.promote_types([left.type, right.type])
        if operator in ("^", ".^"):
            real_type = value_types.convert_to_real(value_type)
            return Code(f"stan.pow({left.text}, {right.text})", real_type)
        if operator == "%":
            return Code(f"np.fmod({left.text}, {right.text})", INT)
        if operator in ("/", "./", "%/%") and value_type.element == "int":
            return Code(f"stan.divide_integers({left.text}, {right.text})", value_type)
        if operator == "\\":
            return Code(f"np.linalg.solve({left.text}, {right.text})", right.type)
        if left.type.is_scalar or right.type.is_scalar or operator not in ("*", "/"):
            return _combine_operands(left, operator.lstrip("."), right, value_type)
        if operator == "/":
            return Code(
                f"np.linalg.solve({right.add_parentheses()}.T, {left.add_parentheses()}.T).T",
                left.type,
            )
        if left.type == VECTOR:
            return Code(f"np.outer({left.text}, {right.text})", MATRIX)
        product_type = value_types.infer_product_type(left.type, right.type)
        return _combine_operands(left, "@", right, product_type)

    def _translate_container(self, node: syntax.Container) -> Code:
        elements = [self.translate_expression(element) for element in node.elements]
        text = f"np.array([{', '.join(element.text for element in elements)}])"
        element, array_count = value_types.promote_types([x.type for x in elements] or [REAL])
        if node.kind == "array":
            return Code(text, ValueType(element, array_count + 1))
        if element == "int":
            text = f"{text[:-1]}, float)"
        return Code(text, MATRIX if element == "row_vector" else ROW_VECTOR)

    def _translate_call(self, node: syntax.Call) -> Code:
        function = FUNCTIONS.get(node.name)
        if node.name.endswith(("_rng", "_lp", "_jacobian")):
            suffix = node.name.rpartition("_")[2]
            raise UnsupportedError(node, f"'{node.name}' is a _{suffix} function")
        if function and function.result_rule == "ode":
            return self._translate_ode(node)
        arguments = [self.translate_expression(argument) for argument in node.arguments]
        types = [argument.type for argument in arguments]
        resolved = self._resolve_function(node, types)
        if resolved or not (function and function.propagates_nan):
            arguments = [self.translate_defined(argument) for argument in node.arguments]
        texts = [argument.text for argument in arguments]
        if resolved:
            return Code(f"{resolved[0]}({', '.join(texts)})", resolved[1])
        match = DENSITY_NAME.fullmatch(node.name)
        if match and match[1] in FAMILIES and not match[1].startswith("multinomial"):
            method = {"lcdf": "log_cdf", "cdf": "log_cdf", "lccdf": "log_ccdf"}.get(match[2])
            text = f"stan.{match[1]}({', '.join(texts[1:])}).{method or 'log_density'}({texts[0]})"
            return Code(f"np.exp({text})" if match[2] == "cdf" else text, REAL)
        if function is None or (function.result_rule == "elementwise" and not arguments):
            raise UnsupportedError(node, f"the function '{node.name}' is not supported")
        value_type = value_types.infer_result_type(function.result_rule, types)
        name = "num_elements" if (node.name, types) == ("size", [MATRIX]) else node.name
        if _ORIENTED_FUNCTIONS.fullmatch(name) or (name[:7], value_type) == ("append_", MATRIX):
            texts = [_convert_to_matrix(argument).text for argument in arguments]
        if name == "rep_matrix" and len(texts) == 2:
            texts.insert(1 if types[0] == VECTOR else 2, "1")
        if name == "to_array_1d" and types[0] == MATRIX:
            name = "to_vector"
        return Code(f"stan.{name}({', '.join(texts)})", value_type)

    def _translate_ode(self, node: syntax.Call) -> Code:
        derivative, *others = node.arguments
        arguments = [self.translate_defined(argument) for argument in others]
        state_type = value_types.convert_to_real(arguments[0].type)
        extra_arguments = arguments[3:6] if node.name.startswith("integrate") else arguments[3:]
        call = syntax.Call(node.location, getattr(derivative, "name", ""), ())
        resolved = self._resolve_function(
            call, [REAL, state_type, *(argument.type for argument in extra_arguments)]
        )
        if resolved is None:
            raise UnsupportedError(node, f"no definition of '{call.name}' fits {node.name}")
        texts = ", ".join([resolved[0], *(argument.text for argument in arguments)])
        return Code(
            f"stan.{node.name}({texts})", value_types.infer_result_type("ode", [state_type])
        )
