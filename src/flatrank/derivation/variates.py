"""Resolves the left side of a distribution statement to elements of a parameter or of data."""

from typing import NamedTuple

from flatrank.derivation import nodes
from flatrank.derivation.context import Context
from flatrank.derivation.expressions import DENSITY_NAME
from flatrank.derivation.nodes import Transform, UnsupportedError
from flatrank.derivation.normalisation import is_covering_loop
from flatrank.stan import syntax

# Bijections onto the real line, by their inverses. On data, their Jacobian is a constant.
_INVERSE_FUNCTIONS = {
    "log": "np.exp",
    "log1p": "np.expm1",
    "log2": "np.exp2",
    "log10": "lambda value: np.power(10, value)",
    "logit": "stan.inv_logit",
    "inv_Phi": "stan.Phi",
}
_INVERSE_OPERATORS = {"+": "np.subtract", "-": "np.add", "*": "np.divide", "/": "np.multiply"}


class Variate(NamedTuple):
    name: str
    indices: tuple[syntax.Expression, ...] = ()
    transforms: tuple[Transform, ...] = ()  # from the value of the expression to the variable's


def split_density_call(node: syntax.Node) -> tuple[str, str] | None:
    """Return the family and the kind ("lpdf", "lcdf", "lccdf" or "cdf") of a density call."""
    match = isinstance(node, syntax.Call) and node.arguments and DENSITY_NAME.fullmatch(node.name)
    return (match[1], "lpdf" if "p" in match[2] else match[2]) if match else None


def list_variates(*roots: syntax.Node) -> list[syntax.Expression]:
    """Return the distinct expressions, other than literals, that are given a density."""
    variates: list[syntax.Expression] = []
    for node in syntax.walk_nodes(*roots):
        if isinstance(node, syntax.Tilde):
            variates.append(node.variate)
        elif isinstance(node, syntax.Call) and (split_density_call(node) or "  ")[1] == "lpdf":
            variates.append(node.arguments[0])
    return [x for x in dict.fromkeys(variates) if not isinstance(x, syntax.Literal)]


def resolve_variate(context: Context, expression: syntax.Expression) -> Variate:
    variate = _resolve_expression(context, expression)
    if variate is None:
        cause = "the variate is not a parameter, a data variable or an invertible function of data"
        raise UnsupportedError(expression, cause)
    if variate.transforms and variate.name in context.program.parameters:
        cause = f"a transform of the parameter '{variate.name}' is given a distribution"
        raise UnsupportedError(expression, cause)
    return variate


def _resolve_expression(context: Context, node: syntax.Expression) -> Variate | None:
    is_scalar = context.translator.is_scalar
    match node:
        case syntax.Variable() if node.name in context.inputs:
            return Variate(node.name)
        case syntax.Variable():
            definition = _find_definition(context, node.name)
            return _resolve_expression(context, definition) if definition else None
        case syntax.Indexed():
            base = _resolve_expression(context, node.base)
            if base and all(map(is_scalar, base.indices)):
                operands = [x for transform in base.transforms for x in transform.operands]
                if all(map(is_scalar, operands)) and _preserves_shape(context, node.base, base):
                    return base._replace(indices=base.indices + node.indices)
        case syntax.Call(name="to_vector" | "to_row_vector" | "to_array_1d", arguments=(operand,)):
            return _resolve_expression(context, operand)
        case syntax.Unary(operator="'") if context.get_type(node).dimension_count == 1:
            return _resolve_expression(context, node.operand)
        case syntax.Call(arguments=(operand,)) if node.name in _INVERSE_FUNCTIONS:
            transform = Transform(node.location, _INVERSE_FUNCTIONS[node.name])
            return _prepend_transform(_resolve_expression(context, operand), transform)
        case syntax.Binary(operator="+" | "-"):
            transform = Transform(node.location, _INVERSE_OPERATORS[node.operator], (node.right,))
            return _prepend_transform(_resolve_expression(context, node.left), transform)
        case syntax.Binary(operator="*" | "/") if (
            is_scalar(node.right)
            and context.get_type(node).element != "int"
            and not context.depends_on_parameters(node.right)
        ):
            transform = Transform(node.location, _INVERSE_OPERATORS[node.operator], (node.right,))
            return _prepend_transform(_resolve_expression(context, node.left), transform)
    return None


def _prepend_transform(variate: Variate | None, transform: Transform) -> Variate | None:
    return variate and variate._replace(transforms=(transform, *variate.transforms))


def _preserves_shape(context: Context, expression: syntax.Expression, variate: Variate) -> bool:
    dimension_count = context.inputs[variate.name].dimension_count - len(variate.indices)
    return context.get_type(expression).dimension_count == dimension_count


def _find_definition(context: Context, name: str) -> syntax.Expression | None:
    """Return the expression that a variable always equals, if it reads only data and parameters."""
    leaves = [x for x in context.flow.writers.get(name, []) if getattr(x.statement, "value", None)]
    if len(leaves) != 1:
        return None
    statement, controls, index = leaves[0]
    definition = None
    match statement:
        case (
            syntax.VariableDeclaration(value=value)
            | syntax.Assignment(target=syntax.Variable(), operator="=", value=value)
        ) if not controls:
            definition = value
        case syntax.Assignment(
            target=syntax.Indexed(indices=indices),
            value=syntax.Call(
                arguments=(syntax.Indexed(base=syntax.Variable()) as element,)
            ) as call,
        ) if element.indices == indices and call.name in _INVERSE_FUNCTIONS:
            source = context.inputs.get(getattr(element.base, "name", ""))
            loop = context.flow.statements[index]
            if source and is_covering_loop(loop, statement, nodes.get_sizes(source.type)):
                definition = syntax.Call(call.location, call.name, (element.base,))
    return definition if syntax.collect_variable_names(definition) <= set(context.inputs) else None
