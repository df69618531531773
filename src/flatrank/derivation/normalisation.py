"""Rewrites a program as one list of statements in which every variable has a unique name."""

import keyword
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from flatrank.derivation import dataflow, nodes
from flatrank.stan import syntax
from flatrank.stan.program import StanProgram

NodeType = TypeVar("NodeType", bound=syntax.Node)
_PYTHON_NAMES = {*keyword.kwlist, "np", "stan", "rng", "truth", "data", "range"}
_PYTHON_NAMES |= {"int", "float", "bool", "object", "NotImplementedError"}


class NameAllocator:
    """Allocates identifiers that neither the program nor the generated source uses."""

    def __init__(self, tree: syntax.Program) -> None:
        self._used_names = set(_PYTHON_NAMES)
        self._python_names: dict[str, str] = {}
        self._array_names: dict[str, str] = {}
        for node in syntax.walk_nodes(tree):
            self._used_names.add(getattr(node, "name", None) or getattr(node, "variable", ""))

    def allocate_name(self, stem: str) -> str:
        name, suffix = stem, 1
        while name in self._used_names:
            suffix += 1
            name = f"{stem}_{suffix}"
        self._used_names.add(name)
        return name

    def get_array_name(self, name: str) -> str:
        """Return the name of the RandomArray that the variable `name` is drawn into."""
        if name not in self._array_names:
            self._array_names[name] = self.allocate_name(f"{name}_draws")
        return self._array_names[name]

    def get_python_name(self, name: str) -> str:
        if name in _PYTHON_NAMES and name not in self._python_names:
            self._python_names[name] = self.allocate_name(f"{name}_")
        return self._python_names.get(name, name)


def map_children(node: NodeType, function: Callable[[Any], Any]) -> NodeType:
    changes: dict[str, Any] = {}
    for field_name, value in vars(node).items():
        if isinstance(value, syntax.Node):
            changes[field_name] = function(value)
        elif type(value) is tuple:
            changes[field_name] = tuple(map(function, value))
    return replace(node, **changes) if changes else node


def substitute_expression(node: Any, old: syntax.Expression, new: syntax.Expression) -> Any:
    if node == old:
        return new
    return map_children(node, lambda child: substitute_expression(child, old, new))


def split_terms(expression: syntax.Expression) -> list[tuple[int, syntax.Expression]]:
    """Return the terms of a sum, each with its sign."""
    terms, stack = [], [(1, expression)]
    while stack:
        sign, term = stack.pop()
        match term:
            case syntax.Binary(operator="+" | "-"):
                stack += [(-sign if term.operator == "-" else sign, term.right), (sign, term.left)]
            case syntax.Unary(operator="+" | "-"):
                stack.append((-sign if term.operator == "-" else sign, term.operand))
            case syntax.Binary(operator="*", left=syntax.Literal(value=1)):
                stack.append((sign, term.right))
            case _:
                terms.append((sign, term))
    return terms


def normalise_blocks(
    program: StanProgram, names: NameAllocator, final_block: Sequence[syntax.Statement]
) -> tuple[list[syntax.Statement], list[syntax.Statement]]:
    """Return the statements before the transformed parameters, and the statements from there on.

    `final_block` is the model block or the generated quantities block.
    """
    tree = program.tree
    renamer = _Renamer(program, names, final_block)

    def create_loads(block: Iterable[syntax.Statement], source: str) -> list[syntax.Statement]:
        return [
            nodes.Load(node.location, node.name, nodes.get_sizes(node.type), source)
            for node in renamer.rename_top_level(block)
            if isinstance(node, syntax.VariableDeclaration)
        ]

    prefix = create_loads(tree.data, "data") + renamer.rename_top_level(tree.transformed_data)
    prefix += create_loads(tree.parameters, "truth")
    body = renamer.rename_top_level(tree.transformed_parameters)
    body += [
        nodes.Check(node.location, syntax.Variable(node.location, node.name), node.type)
        for node in body
        if isinstance(node, syntax.VariableDeclaration) and is_constrained(node.type)
    ]
    return prefix, body + renamer.rename_top_level(final_block)


def has_constrained_type(sized_type: syntax.SizedType) -> bool:
    return sized_type.name not in ("int", "real", "vector", "row_vector", "matrix")


def is_constrained(sized_type: syntax.SizedType) -> bool:
    return bool(sized_type.lower or sized_type.upper) or has_constrained_type(sized_type)


class _Renamer:
    """Renames local variables, indexes loops over inputs, and resolves the sizes of inputs."""

    def __init__(
        self, program: StanProgram, names: NameAllocator, final_block: Sequence[syntax.Statement]
    ) -> None:
        tree = program.tree
        self._names = names
        self._inputs = program.data | program.parameters
        blocks = (*tree.transformed_data, *tree.transformed_parameters, *final_block)
        top_level = [x for x in blocks if isinstance(x, syntax.VariableDeclaration)]
        self._declared_names = {*self._inputs, *(node.name for node in top_level)}
        self._non_loop_names = self._declared_names | dataflow.collect_written_names(*blocks)

    def rename_top_level(self, block: Iterable[syntax.Statement]) -> list[syntax.Statement]:
        return [self._rename_node(statement, {}) for statement in block]

    def _rename_node(self, node: Any, scope: dict[str, syntax.Expression]) -> Any:
        match node:
            case syntax.Variable():
                return scope.get(node.name, node)
            case syntax.Call(
                name="rows" | "size" | "num_elements", arguments=(syntax.Variable(name=name),)
            ) if name not in scope and name in self._inputs:
                declaration = self._inputs[name]
                if declaration.dimension_count == 1 and declaration.type_name != "row_vector":
                    return self._rename_node(nodes.get_sizes(declaration.type)[0], {})
            case syntax.For():
                return self._rename_loop(node, scope)
            case syntax.Block():
                scope, statements = dict(scope), []
                for statement in node.statements:
                    statement = self._rename_node(statement, scope)
                    if isinstance(statement, syntax.VariableDeclaration):
                        name = statement.name
                        if name in self._declared_names:
                            statement = replace(statement, name=self._names.allocate_name(name))
                            scope[name] = syntax.Variable(statement.location, statement.name)
                        self._declared_names.add(name)
                    statements.append(statement)
                return replace(node, statements=tuple(statements))
        return map_children(node, lambda child: self._rename_node(child, scope))

    def _rename_loop(self, loop: syntax.For, scope: dict[str, syntax.Expression]) -> syntax.For:
        iterable = self._rename_node(loop.iterable, scope)
        is_range = isinstance(iterable, syntax.Slice)
        name = loop.variable
        if name in self._non_loop_names or not is_range:
            name = self._names.allocate_name(name)
        element: syntax.Expression = syntax.Variable(loop.location, name)
        declaration = isinstance(iterable, syntax.Variable) and self._inputs.get(iterable.name)
        if declaration and (declaration.type.array_sizes or declaration.dimension_count == 1):
            element = syntax.Indexed(loop.location, iterable, (element,))
            size = self._rename_node(nodes.get_sizes(declaration.type)[0], {})
            iterable = syntax.Slice(loop.location, syntax.Literal(loop.location, 1), size)
        body = self._rename_node(loop.body, scope | {loop.variable: element})
        return syntax.For(loop.location, name, iterable, body)


def inline_accumulators(statements: Sequence[syntax.Statement]) -> list[syntax.Statement]:
    """Replace `target += v` by an increment at each statement that accumulates into `v`.

    This covers brms's `lprior`, and a `log_lik` vector that one loop fills.
    """
    result = [_inline_nested_accumulators(statement) for statement in statements]
    if dataflow.contains_jump(*(x for x in result if not isinstance(x, syntax.For | syntax.While))):
        return result
    for index in reversed(range(len(result))):
        statement = result[index]
        if not isinstance(statement, syntax.Increment) or statement.accumulator != "target":
            continue
        value = statement.value
        if isinstance(value, syntax.Call) and value.name == "sum":
            value = value.arguments[0]
        if isinstance(value, syntax.Variable) and (
            writers := _find_accumulating_writers(result[:index], value.name)
        ):
            result[:index] = [_append_increments(x, writers) for x in result[:index]]
            result[index] = syntax.Block(statement.location, ())
    return [
        child
        for statement in result
        for child in (statement.statements if type(statement) is _Pair else [statement])
    ]


class _Pair(syntax.Block):
    """An increment and the statement that it was taken from, which share the enclosing scope."""


def _inline_nested_accumulators(statement: syntax.Statement) -> syntax.Statement:
    if isinstance(statement, syntax.Block):
        return replace(statement, statements=tuple(inline_accumulators(statement.statements)))
    if dataflow.list_substatements(statement) is None:
        return statement
    return dataflow.map_substatements(statement, _inline_nested_accumulators)


def _find_accumulating_writers(statements: list[syntax.Statement], name: str) -> list[Any]:
    """Return the statements whose values sum to the variable `name`, or [] if there are none."""
    leaves = dataflow.Dataflow(statements).writers[name]
    writers: list[Any] = [leaf.statement for leaf in leaves]
    if not writers or not isinstance(writers[0], syntax.VariableDeclaration):
        return []
    declaration, *assignments = writers
    sizes = nodes.get_sizes(declaration.type)
    if sizes:
        is_covering = len(assignments) == 1 and declaration.value is None
        loop = statements[leaves[-1].top_level_index]
        return assignments if is_covering and is_covering_loop(loop, assignments[0], sizes) else []
    if declaration.value is None:
        if not assignments or assignments[0].operator != "=" or leaves[1].controls:
            return []
        writers = assignments
    return writers if all(writer.operator == "+=" for writer in writers[1:]) else []


def is_covering_loop(
    loop: syntax.Statement, assignment: syntax.Assignment, sizes: tuple[syntax.Expression, ...]
) -> bool:
    """Return whether `loop` runs `assignment` once for each element of a variable of `sizes`."""
    return (
        isinstance(loop, syntax.For)
        and len(sizes) == 1
        and loop.iterable == syntax.Slice(loop.location, syntax.Literal(loop.location, 1), sizes[0])
        and any(x is assignment for x in dataflow.list_substatements(loop.body) or [loop.body])
        and not dataflow.contains_jump(loop)
        and assignment.operator == "="
        and isinstance(assignment.target, syntax.Indexed)
        and isinstance(assignment.target.base, syntax.Variable)
        and assignment.target.indices == (syntax.Variable(loop.location, loop.variable),)
    )


def _append_increments(statement: Any, writers: list[Any]) -> Any:
    if any(statement is writer for writer in writers):
        increment = syntax.Increment(statement.location, "target", statement.value)
        return _Pair(statement.location, (increment, statement))
    if isinstance(statement, syntax.Block):
        children = [_append_increments(child, writers) for child in statement.statements]
        flattened = [x.statements if type(x) is _Pair else (x,) for x in children]
        return replace(statement, statements=sum(flattened, ()))
    if dataflow.list_substatements(statement) is None:
        return statement
    return dataflow.map_substatements(statement, lambda body: _append_increments(body, writers))
