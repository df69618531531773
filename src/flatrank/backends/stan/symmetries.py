"""Moves that exchange two labels, so that a chain can visit the modes of a mixture.

Each move is its own inverse and preserves volume, on the constrained and on the unconstrained
scale, so a Metropolis step that proposes it is reversible.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from flatrank.backends.engine import LabelSwap
from flatrank.core.types import Values
from flatrank.stan import syntax
from flatrank.stan.program import Declaration, StanProgram

_MAX_LABEL_COUNT = 20
_EXCHANGEABLE_TYPES = ("real", "vector", "row_vector", "matrix", "simplex")


def list_label_swaps(program: StanProgram, parameters: Mapping[str, Any]) -> list[LabelSwap]:
    """Return the swaps that apply to parameters shaped like `parameters`."""
    shapes = [np.shape(parameters[name]) for name in _list_exchangeable(program)]
    counts = sorted({size for shape in shapes for size in shape if 1 < size <= _MAX_LABEL_COUNT})
    swaps = [LabelSwap(count, False) for count in counts]
    has_weight = any(map(_is_weight, program.parameters.values()))
    return swaps + ([LabelSwap(2, True)] if 2 in counts and has_weight else [])


def swap_labels(
    program: StanProgram, parameters: Values, swap: LabelSwap, labels: tuple[int, int]
) -> Values:
    permutation = np.arange(swap.label_count)
    permutation[list(labels)] = labels[::-1]
    swapped = dict(parameters)
    for name in _list_exchangeable(program):
        value = np.asarray(parameters[name])
        if swap.label_count in value.shape:
            swapped[name] = value.take(permutation, value.shape.index(swap.label_count))
        elif swap.flips_weights and _is_weight(program.parameters[name]):
            swapped[name] = 1 - value
    return swapped


def _list_exchangeable(program: StanProgram) -> list[str]:
    """Return the parameters whose elements all have the same transform.

    If any transform depends on a parameter, a swap may change its Jacobian, so none qualifies.
    """
    names = []
    for name, declaration in program.parameters.items():
        sized_type = declaration.type
        constraints = sized_type.lower, sized_type.upper, sized_type.offset, sized_type.multiplier
        variable_names = syntax.collect_variable_names(*constraints)
        if not variable_names <= program.data.keys():
            return []
        is_uniform = all(
            isinstance(node, syntax.Literal | syntax.Unary)
            for node in syntax.walk_nodes(*constraints)
        )
        if declaration.type_name in _EXCHANGEABLE_TYPES and is_uniform:
            names.append(name)
    return names


def _is_weight(declaration: Declaration) -> bool:
    bounds = declaration.type.lower, declaration.type.upper
    return [getattr(bound, "value", None) for bound in bounds] == [0, 1]
