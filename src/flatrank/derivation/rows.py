"""Finds the rows of a program's data, so that posterior SBC can append replicated rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from flatrank.derivation import nodes
from flatrank.derivation.model import GenerativeModel
from flatrank.derivation.nodes import Stage
from flatrank.derivation.normalisation import has_constrained_type
from flatrank.stan import syntax

Values = Mapping[str, Any]


@dataclass(frozen=True)
class RowStructure:
    """The sizes that count rows, and the row axis of each variable with an element for each row."""

    sizes: tuple[str, ...]
    data_axes: dict[str, int]
    parameter_axes: dict[str, int]

    def join_data(self, observed: Values, replicate: Values) -> dict[str, Any]:
        """Append the rows of `replicate`. Row variables that it lacks, the predictors, repeat."""
        sizes = {name: 2 * int(observed[name]) for name in self.sizes}
        return _join_values(observed, replicate, self.data_axes) | sizes

    def join_parameters(self, truth: Values, row_parameters: Values) -> dict[str, Any]:
        """Append the result of `draw_row_parameters` to the per-row parameters in `truth`."""
        return _join_values(truth, row_parameters, self.parameter_axes)


def _join_values(first: Values, second: Values, axes: dict[str, int]) -> dict[str, Any]:
    return dict(first) | {
        name: np.concatenate([first[name], second.get(name, first[name])], axis)
        for name, axis in axes.items()
        if np.size(first.get(name, ()))
    }


def find_row_structure(model: GenerativeModel) -> RowStructure:
    """Return the rows of `model`, and add a problem for whatever else would change with them."""
    program, inputs = model.context.program, model.context.inputs
    sizes = {name: nodes.get_sizes(declaration.type) for name, declaration in inputs.items()}
    row_sizes = {
        size.name
        for name in model.outcomes
        for size in sizes[name][:1]
        if isinstance(size, syntax.Variable) and size.name in program.data
    }
    if model.outcomes and not row_sizes:
        cause = f"the first size of '{model.outcomes[0]}' is not a data variable that counts rows"
        model.add_problem(Stage.ROWS, inputs[model.outcomes[0]].type.location, cause)
    axes = {}
    for name, declaration in inputs.items():
        declared = declaration.type
        indices = [
            index
            for index, size in enumerate(sizes[name])
            if model.flow.find_expression_dependencies(size) & row_sizes
        ]
        if not indices:
            continue
        size = sizes[name][indices[0]]
        is_inside_constraint = has_constrained_type(declared) and size not in declared.array_sizes
        if indices[1:] or is_inside_constraint or getattr(size, "name", "") not in row_sizes:
            cause = f"the shape of '{name}' depends on the row count, but it has no axis of rows"
            model.add_problem(Stage.ROWS, declared.location, cause)
        else:
            axes[name] = indices[0]
    _check_shared_terms(model, row_sizes, axes)
    return RowStructure(
        tuple(name for name in program.data if name in row_sizes),
        {name: axis for name, axis in axes.items() if name in program.data},
        {name: axis for name, axis in axes.items() if name in program.parameters},
    )


def _check_shared_terms(model: GenerativeModel, row_sizes: set[str], axes: dict[str, int]) -> None:
    """Add a problem for each term that depends on the rows, and is not a per-row draw."""
    shared_names = [name for name in (*model.parameters, *model.outcomes) if name not in axes]
    for leaf in model.underived_terms + [x for name in shared_names for x in model.draws[name]]:
        if model.find_term_dependencies(leaf) & row_sizes:
            cause = "the term depends on the rows, but is not the distribution of each row"
            model.add_problem(Stage.ROWS, leaf.statement.location, cause)
    for name in model.parameters:
        declared = model.context.inputs[name].type
        bound_names = model.flow.find_expression_dependencies(declared.lower, declared.upper)
        if name not in axes and bound_names & row_sizes:
            cause = f"the bounds of '{name}' depend on the rows"
            model.add_problem(Stage.ROWS, declared.location, cause)
