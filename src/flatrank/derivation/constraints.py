"""Combines a parameter's declared constraint with the distribution that a statement gives it.

A constraint restricts the density without renormalising it. A draw from the restricted distribution
is exact only if the missing normalising constant depends on no parameter.
"""

import re
from dataclasses import replace

from flatrank.derivation import nodes
from flatrank.derivation.context import Context
from flatrank.derivation.nodes import Bounds, BuiltinDraw, Transform, UnsupportedError
from flatrank.derivation.normalisation import has_constrained_type
from flatrank.derivation.runtime import FAMILIES
from flatrank.stan import syntax
from flatrank.stan.program import Declaration

ORDERED_TYPES = ("ordered", "positive_ordered")
_SUBTRACT_MEAN = "lambda value: value - value.mean(-1, keepdims=True)"
_NORMALISE = "lambda value: value / np.linalg.norm(value, axis=-1, keepdims=True)"


def constrain_prior(context: Context, draw: BuiltinDraw) -> BuiltinDraw:
    """Return `draw` restricted to its parameter's constraint, or raise UnsupportedError."""
    declared = context.inputs[draw.name].type
    family = FAMILIES[draw.family]
    is_whole = len(draw.indices) <= len(declared.array_sizes)
    if draw.family == "von_mises":
        raise UnsupportedError(draw, "von_mises is periodic, and is not supported as a prior")
    if family.constrained_type == declared.name and is_whole:
        return draw
    has_bounds = declared.lower or declared.upper or declared.name == "positive_ordered"
    if not family.constrained_type and not (family.event_dimension_count and has_bounds):
        if not has_constrained_type(declared):
            return _truncate_to_bounds(context, draw)
        operands = (*draw.arguments, *(x for b in draw.bounds for x in (b.lower, b.upper) if x))
        is_exchangeable = is_whole and all(map(context.translator.is_scalar, operands))
        is_constant = not context.depends_on_parameters(*operands)
        if declared.name in ORDERED_TYPES and is_exchangeable:
            sort = Transform(draw.location, "np.sort")
            return replace(_truncate_to_bounds(context, draw), transforms=(sort,))
        if declared.name in ORDERED_TYPES and is_constant:
            return _truncate_to_bounds(context, draw)  # `prior` redraws until they are in order
        is_normal = draw.family in ("normal", "std_normal") and not draw.bounds
        if declared.name == "sum_to_zero_vector" and is_normal and is_exchangeable and is_constant:
            return replace(draw, transforms=(Transform(draw.location, _SUBTRACT_MEAN),))
    cause = f"{draw.family} is not normalised over the constraint of '{draw.name}'"
    raise UnsupportedError(draw, cause)


def _truncate_to_bounds(context: Context, draw: BuiltinDraw) -> BuiltinDraw:
    family = FAMILIES[draw.family]
    declared = get_declared_bounds(context, draw)
    explicit = draw.bounds[0] if draw.bounds else Bounds(draw.location, None, None)
    lower, upper = declared.lower, declared.upper
    uniform_lower, uniform_upper = draw.arguments if draw.family == "uniform" else (None, None)
    if lower in (explicit.lower, uniform_lower) or _is_outside(lower, family.support[0], -1):
        lower = None
    if upper in (explicit.upper, uniform_upper) or _is_outside(upper, family.support[1], 1):
        upper = None
    if not lower and not upper:
        return draw
    centre = None if family.centre_index is None else draw.arguments[family.centre_index]
    is_half = not draw.bounds and not (lower and upper) and (lower or upper) == centre
    if not is_half and context.depends_on_parameters(lower, upper, *draw.arguments, *draw.bounds):
        raise UnsupportedError(
            draw,
            f"the bounds of '{draw.name}' truncate {draw.family}, and the missing normalising "
            "constant depends on a parameter",
        )
    return replace(draw, bounds=(*draw.bounds, Bounds(draw.location, lower, upper)))


def _is_outside(bound: syntax.Expression | None, limit: float, direction: int) -> bool:
    value = getattr(bound, "value", None)
    return isinstance(value, int | float) and direction * value >= direction * limit


def get_declared_bounds(context: Context, draw: nodes.Draw) -> Bounds:
    """Return the declared bounds of the elements that `draw` selects."""
    declaration = context.inputs[draw.name]
    if declaration.type_name == "positive_ordered":
        return Bounds(draw.location, syntax.Literal(draw.location, 0), None)

    def select_bound(bound: syntax.Expression | None) -> syntax.Expression | None:
        if bound is None or context.translator.is_scalar(bound):
            return bound
        if context.get_type(bound).dimension_count != declaration.dimension_count:
            raise UnsupportedError(draw, f"a bound of '{draw.name}' has another shape than it")
        return syntax.Indexed(bound.location, bound, draw.indices) if draw.indices else bound

    return Bounds(
        draw.location, select_bound(declaration.type.lower), select_bound(declaration.type.upper)
    )


def has_bounded_support(declared: syntax.SizedType) -> bool:
    """Return whether a constant density on the declared type is a proper distribution."""
    is_bounded_type = re.search("simplex|corr|unit|stochastic", declared.name)
    return bool(is_bounded_type or (declared.lower and declared.upper))


def create_implicit_prior(context: Context, declaration: Declaration) -> BuiltinDraw | None:
    """Return the uniform prior of elements that no statement covers, or None if it is improper."""
    declared, location = declaration.type, declaration.type.location
    variable = syntax.Variable(location, declaration.name)

    def create_draw(family: str, *arguments: syntax.Expression) -> BuiltinDraw:
        return BuiltinDraw(location, declaration.name, (), variable, family, arguments)

    if declared.lower and declared.upper:
        if context.depends_on_parameters(declared.lower, declared.upper):
            cause = f"'{variable.name}' has no prior, and its bounds depend on a parameter"
            raise UnsupportedError(declared, cause)
        return create_draw("uniform", declared.lower, declared.upper)
    match declared.name:
        case "simplex":
            return create_draw("dirichlet", syntax.Call(location, "ones_vector", declared.sizes))
        case "corr_matrix":
            return create_draw("lkj_corr", syntax.Literal(location, 1))
        case "unit_vector":
            return replace(create_draw("std_normal"), transforms=(Transform(location, _NORMALISE),))
    if has_bounded_support(declared):
        cause = f"the implicit prior of the {declared.name} '{variable.name}' is not supported"
        raise UnsupportedError(declared, cause)
    return None
