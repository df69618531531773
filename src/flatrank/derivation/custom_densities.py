"""Extracts the user-written log density of one scalar: a mixture, a hurdle, a `_lpmf` function."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from flatrank.derivation import dataflow, nodes
from flatrank.derivation.context import Context
from flatrank.derivation.nodes import UnsupportedError
from flatrank.derivation.normalisation import is_constrained, substitute_expression
from flatrank.derivation.variates import list_variates, resolve_variate
from flatrank.stan import syntax
from flatrank.stan.syntax import collect_variable_names

NOT_A_DISTRIBUTION = "the term is not the log density of one variable"


def is_piecewise_density(statement: syntax.If, outcomes: Collection[str]) -> bool:
    """Return whether the branches of `statement` depend on the outcome whose density they give."""
    condition_names = collect_variable_names(*dataflow.get_controls(statement))
    variate_names = {dataflow.get_root_name(variate) for variate in list_variates(statement)}
    has_term = any(
        isinstance(node, syntax.Increment | syntax.Tilde) for node in syntax.walk_nodes(statement)
    )
    return has_term and any(x in outcomes for x in condition_names if x in variate_names)


def extract_custom_draw(
    context: Context, statement: syntax.Statement, siblings: Sequence[syntax.Statement]
) -> nodes.CustomDraw:
    """Return the density that `statement` adds, with the preceding `siblings` that compute it."""
    flow = dataflow.Dataflow(siblings)
    needed_names = flow.find_expression_dependencies(statement)
    writers = dataflow.prune_statements(
        siblings, lambda leaf: bool(dataflow.get_written_names(leaf) & needed_names)
    )
    variates = list_variates(statement, *writers)
    if len(variates) != 1 or not context.translator.is_scalar(variates[0]):
        raise UnsupportedError(statement, NOT_A_DISTRIBUTION)
    variate = resolve_variate(context, variates[0])
    declared = context.inputs[variate.name].type
    if variate.transforms or (
        variate.name not in context.program.data and is_constrained(declared)
    ):
        cause = f"a user-written density is given to a transformed or constrained '{variate.name}'"
        raise UnsupportedError(statement, cause)

    root_name = dataflow.get_root_name(variates[0])
    local_names = frozenset(
        name for name in needed_names - {root_name} if root_name in flow.find_dependencies([name])
    )
    body = _collect_local_statements(context, writers, local_names, statement)
    inner_names = dataflow.collect_written_names(*body) | {
        node.variable for node in syntax.walk_nodes(*body) if isinstance(node, syntax.For)
    }
    if collect_variable_names(*variate.indices) & inner_names:
        raise UnsupportedError(statement, "the term is the joint log density of several elements")
    value = syntax.Variable(statement.location, context.names.allocate_name("value"))
    context.translator.expressions.types[value.name] = context.get_type(variates[0])
    body = [substitute_expression(node, variates[0], value) for node in body]
    return nodes.CustomDraw(
        statement.location, variate.name, variate.indices, variates[0], value.name, tuple(body)
    )


def _collect_local_statements(
    context: Context,
    writers: Sequence[syntax.Statement],
    local_names: frozenset[str],
    statement: syntax.Statement,
) -> list[syntax.Statement]:
    """Return `statement` after the `writers` of `local_names`, as a scope of their own."""
    written_names = [dataflow.collect_written_names(writer) for writer in writers]
    while any(names & local_names and not names <= local_names for names in written_names):
        local_names = local_names.union(*(names for names in written_names if names & local_names))
    body = []
    for index, writer in enumerate(writers):
        if written_names[index] & local_names:
            overwritten_names = frozenset().union(*written_names[index:]) - local_names
            if collect_variable_names(writer) & overwritten_names:
                raise UnsupportedError(writer, "a term of the density reads an overwritten value")
            body.append(writer)
    body.append(statement)
    declared_names = {
        node.name
        for node in syntax.walk_nodes(*body)
        if isinstance(node, syntax.VariableDeclaration)
    }
    for name in sorted(dataflow.collect_written_names(*body) - declared_names):
        # A variable of an outer scope starts undefined, so a value carried into it is detected.
        declaration = context.flow.writers[name][0].statement
        if (
            not isinstance(declaration, syntax.VariableDeclaration)
            or declaration.type.name == "int"
        ):
            raise UnsupportedError(statement, f"the density modifies the outer variable '{name}'")
        body.insert(0, replace(declaration, value=None))
    return body
