"""Dependencies between variables, and program slices. A leaf is a statement with no substatement.

The analysis is by name and ignores the order of statements, so it can only overstate a dependency.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from flatrank.derivation import nodes
from flatrank.stan import syntax
from flatrank.stan.syntax import collect_variable_names, walk_nodes

Names = frozenset[str]


class Leaf(NamedTuple):
    statement: syntax.Statement
    controls: tuple[syntax.Node, ...]  # the conditions and ranges that decide whether it runs
    top_level_index: int


def get_root_name(expression: syntax.Node) -> str | None:
    while isinstance(expression, syntax.Indexed | syntax.Projection):
        expression = expression.base
    return expression.name if isinstance(expression, syntax.Variable) else None


def get_written_names(statement: syntax.Node) -> Names:
    if isinstance(statement, syntax.VariableDeclaration | nodes.Load):
        return frozenset({statement.name})
    if not isinstance(statement, syntax.Assignment):
        return frozenset()
    targets = [statement.target]
    for target in targets:
        if isinstance(target, syntax.Container):
            targets.extend(target.elements)
    return frozenset(filter(None, map(get_root_name, targets)))


def collect_written_names(*statements: syntax.Node) -> Names:
    return frozenset().union(*map(get_written_names, walk_nodes(*statements)))


def get_read_names(leaf: Leaf) -> Names:
    statement = leaf.statement
    if isinstance(statement, nodes.CustomDraw):
        names = collect_variable_names(*statement.body, *statement.indices)
        names -= collect_written_names(*statement.body)
    elif isinstance(statement, nodes.BuiltinDraw):
        names = collect_variable_names(
            *statement.indices, *statement.arguments, *statement.bounds, *statement.transforms
        )
    else:
        names = collect_variable_names(statement)
    return names | collect_variable_names(*leaf.controls)


def contains_jump(*statements: syntax.Node) -> bool:
    return any(isinstance(node, syntax.Jump) for node in walk_nodes(*statements))


def get_controls(statement: syntax.Statement) -> tuple[syntax.Node, ...]:
    """Return the expressions that decide whether the substatements of `statement` run."""
    if isinstance(statement, syntax.If):
        return tuple(branch.condition for branch in statement.branches)
    if not isinstance(statement, syntax.For | syntax.While):
        return ()
    header = statement.iterable if isinstance(statement, syntax.For) else statement.condition
    jump_controls = (
        leaf.controls
        for leaf in iterate_leaves([statement.body])
        if isinstance(leaf.statement, syntax.Jump)
    )
    return sum(jump_controls, (header,)) if contains_jump(statement) else (header,)


def list_substatements(statement: syntax.Statement) -> list[syntax.Statement] | None:
    """Return the direct substatements, or None for a leaf."""
    match statement:
        case syntax.Block():
            return list(statement.statements)
        case syntax.For() | syntax.While():
            return [statement.body]
        case syntax.If():
            bodies = [branch.body for branch in statement.branches]
            return [*bodies, statement.otherwise] if statement.otherwise else bodies
    return None


def iterate_leaves(statements: Sequence[syntax.Statement]) -> Iterator[Leaf]:
    stack = [Leaf(statement, (), index) for index, statement in enumerate(statements)][::-1]
    while stack:
        statement, controls, index = leaf = stack.pop()
        substatements = list_substatements(statement)
        if substatements is None:
            yield leaf
        else:
            controls += get_controls(statement)
            stack.extend(Leaf(child, controls, index) for child in reversed(substatements))


def map_substatements(
    statement: syntax.Statement, function: Callable[[syntax.Statement], syntax.Statement]
) -> syntax.Statement:
    """Return the loop or `if` statement `statement` with `function` applied to each body."""
    if isinstance(statement, syntax.If):
        branches = tuple(replace(x, body=function(x.body)) for x in statement.branches)
        otherwise = statement.otherwise and function(statement.otherwise)
        return replace(statement, branches=branches, otherwise=otherwise)
    assert isinstance(statement, syntax.For | syntax.While)
    return replace(statement, body=function(statement.body))


def prune_statements(
    statements: Iterable[syntax.Statement], is_selected: Callable[[syntax.Statement], bool]
) -> tuple[syntax.Statement, ...]:
    """Return the selected leaves inside their control flow, with the jumps of their loops."""

    def prune_body(keeps_jumps: bool, body: syntax.Statement) -> syntax.Statement:
        return syntax.Block(body.location, tuple(prune_children([body], keeps_jumps)))

    def prune_children(
        children: Iterable[syntax.Statement], keeps_jumps: bool
    ) -> Iterator[syntax.Statement]:
        for child in children:
            is_loop = isinstance(child, syntax.For | syntax.While)
            leaves = [leaf.statement for leaf in iterate_leaves([child])]
            has_jump = keeps_jumps and not is_loop and contains_jump(*leaves)
            if not has_jump and not any(map(is_selected, leaves)):
                continue
            if isinstance(child, syntax.Block):
                yield from prune_children(child.statements, keeps_jumps)
            elif is_loop or isinstance(child, syntax.If):
                yield map_substatements(child, partial(prune_body, keeps_jumps or is_loop))
            else:
                yield child

    return tuple(prune_children(statements, False))


class Dataflow:
    """The dependency graph of statements in which every variable has a unique name."""

    def __init__(self, statements: Sequence[syntax.Statement]) -> None:
        self.statements = statements
        self.leaves = list(iterate_leaves(statements))
        self.writers: dict[str, list[Leaf]] = defaultdict(list)
        self._reads: dict[str, set[str]] = defaultdict(set)
        for leaf in self.leaves:
            for name in get_written_names(leaf.statement):
                self.writers[name].append(leaf)
                self._reads[name] |= get_read_names(leaf)

    def find_dependencies(self, names: Iterable[str]) -> Names:
        """Return `names` and every variable that their values depend on."""
        dependencies = set(names)
        stack = list(dependencies)
        while stack:
            new_names = self._reads.get(stack.pop(), set()) - dependencies
            dependencies |= new_names
            stack.extend(new_names)
        return frozenset(dependencies)

    def find_expression_dependencies(self, *expressions: syntax.Node | None) -> Names:
        return self.find_dependencies(collect_variable_names(*expressions))

    def slice_program(
        self, roots: Sequence[Leaf], names: Iterable[str], drawn: set[str], computed: set[str]
    ) -> tuple[syntax.Statement, ...]:
        """Return `roots`, with the statements that they and the final values of `names` need.

        The variables in `drawn` need no statement. Those in `computed` hold their final values.
        """
        selected_ids = {id(leaf.statement) for leaf in roots}
        stack = [(name, len(self.statements)) for name in names]
        stack += [(name, leaf.top_level_index) for leaf in roots for name in get_read_names(leaf)]
        expanded_names = set(drawn)
        while stack:
            name, reader_index = stack.pop()
            writers = self.writers.get(name)
            if not writers or name in expanded_names:
                continue
            if name in computed and writers[-1].top_level_index < reader_index:
                continue
            expanded_names.add(name)
            for leaf in writers:
                selected_ids.add(id(leaf.statement))
                stack += [(read, leaf.top_level_index) for read in get_read_names(leaf)]
        return prune_statements(self.statements, lambda leaf: id(leaf) in selected_ids)
