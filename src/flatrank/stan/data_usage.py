"""Data that a program's log density certainly reads in full, by its syntax alone."""

from collections.abc import Iterable, Iterator, Mapping

from flatrank.stan import syntax
from flatrank.stan.program import StanProgram

_DENSITY_SUFFIXES = ("_lpdf", "_lupdf", "_lpmf", "_lupmf")
_ELEMENTWISE_FUNCTIONS = {"exp", "log", "inv_logit", "sqrt", "square", "to_vector", "to_array_1d"}

# The upper bound of each enclosing loop, by its variable. All of these loops start at 1.
_LoopBounds = Mapping[str, syntax.Expression]


def list_fully_read_data(program: StanProgram) -> set[str]:
    """Return the data that appear whole in an unconditional term of a built-in distribution.

    Loops over all indices of a variable count as whole. The term must also name a parameter,
    since it would otherwise be a constant.
    """
    user_functions = {function.name for function in program.tree.functions}
    unknowns = program.parameters.keys() | program.transformed_parameters.keys()
    names: set[str] = set()
    for statement, bounds in _list_unconditional_statements(program.tree.model, {}):
        match statement:
            case syntax.Tilde(variate=variate, distribution=name, arguments=arguments):
                operands = [variate, *arguments]
                function_names = {name + suffix for suffix in _DENSITY_SUFFIXES}
            case syntax.Increment(value=syntax.Call(name=name, arguments=arguments)):
                if not name.endswith(_DENSITY_SUFFIXES):
                    continue
                operands, function_names = list(arguments), {name, name.replace("_lup", "_lp")}
            case _:
                continue
        has_parameter = unknowns & syntax.collect_variable_names(*operands)
        if has_parameter and not function_names & user_functions:
            names.update(*(_list_whole_variables(each, program, bounds) for each in operands))
    return names & program.data.keys()


def _list_unconditional_statements(
    statements: Iterable[syntax.Statement], bounds: _LoopBounds
) -> Iterator[tuple[syntax.Statement, _LoopBounds]]:
    for statement in statements:
        match statement:
            case syntax.Block(statements=children):
                yield from _list_unconditional_statements(children, bounds)
            case syntax.For(
                iterable=syntax.Slice(
                    lower=syntax.Literal(value=1),
                    upper=syntax.Variable() | syntax.Literal() as upper,
                )
            ) if not any(isinstance(node, syntax.Jump) for node in syntax.walk_nodes(statement)):
                inner_bounds = {**bounds, statement.variable: upper}
                yield from _list_unconditional_statements([statement.body], inner_bounds)
            case _:
                yield statement, bounds


def _list_whole_variables(
    expression: syntax.Expression, program: StanProgram, bounds: _LoopBounds
) -> Iterator[str]:
    """Yield the variables of which every element contributes to `expression`."""
    operands: tuple[syntax.Expression, ...] = ()
    match expression:
        case syntax.Variable(name=name) if not bounds:  # a loop may have no iteration
            yield name
        case syntax.Unary(operand=operand):
            operands = (operand,)
        case syntax.Binary(left=left, right=right):
            operands = left, right
        case syntax.Indexed(base=base, indices=indices):
            operands = indices
            if isinstance(base, syntax.Variable) and base.name in program.data:
                declared_type = program.data[base.name].type
                if _covers_sizes(indices, declared_type.array_sizes + declared_type.sizes, bounds):
                    yield base.name
        case syntax.Call(name=name, arguments=arguments) if name in _ELEMENTWISE_FUNCTIONS:
            operands = arguments
    for operand in operands:
        yield from _list_whole_variables(operand, program, bounds)


def _covers_sizes(
    indices: tuple[syntax.Expression, ...],
    sizes: tuple[syntax.Expression, ...],
    bounds: _LoopBounds,
) -> bool:
    """Whether `indices` are the variables of all enclosing loops, each up to its axis's size."""
    names = [index.name if isinstance(index, syntax.Variable) else "" for index in indices]
    is_permutation = sorted(names) == sorted(bounds)
    return is_permutation and tuple(bounds[name] for name in names) == sizes[: len(names)]
