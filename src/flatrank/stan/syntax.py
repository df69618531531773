"""The nodes of a Stan syntax tree. Equality of nodes ignores their source locations."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Location(NamedTuple):
    file: Path
    line: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"


@dataclass(frozen=True)
class Node:
    location: Location = field(compare=False, repr=False)


class Expression(Node):
    pass


class Statement(Node):
    pass


@dataclass(frozen=True)
class Literal(Expression):
    value: int | float | complex | str


@dataclass(frozen=True)
class Variable(Expression):
    name: str


@dataclass(frozen=True)
class Call(Expression):
    """A function call. `f(y | a)` has the arguments `y` and `a`."""

    name: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Unary(Expression):
    """A prefix operator, or the postfix transposition `'`."""

    operator: str
    operand: Expression


@dataclass(frozen=True)
class Binary(Expression):
    operator: str
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Conditional(Expression):
    condition: Expression
    if_true: Expression
    if_false: Expression


@dataclass(frozen=True)
class Slice(Expression):
    """The index `lower:upper`. An omitted bound is None."""

    lower: Expression | None
    upper: Expression | None


@dataclass(frozen=True)
class Indexed(Expression):
    base: Expression
    indices: tuple[Expression, ...]


@dataclass(frozen=True)
class Projection(Expression):
    """The tuple element `base.index`."""

    base: Expression
    index: int


@dataclass(frozen=True)
class Container(Expression):
    """A container expression, whose `kind` is "array", "row_vector" or "tuple"."""

    kind: str
    elements: tuple[Expression, ...]


@dataclass(frozen=True)
class SizedType(Node):
    """A declared type. `name` is the element type's keyword, and `sizes` are that type's sizes."""

    name: str
    array_sizes: tuple[Expression, ...] = ()
    sizes: tuple[Expression, ...] = ()
    lower: Expression | None = None
    upper: Expression | None = None
    offset: Expression | None = None
    multiplier: Expression | None = None
    tuple_elements: tuple["SizedType", ...] = ()


@dataclass(frozen=True)
class UnsizedType(Node):
    """The type of a function's argument or return value."""

    name: str
    array_dimension_count: int = 0
    tuple_elements: tuple["UnsizedType", ...] = ()


@dataclass(frozen=True)
class VariableDeclaration(Statement):
    """One declarator: `real a, b;` gives two nodes."""

    type: SizedType
    name: str
    value: Expression | None
    text: str = field(compare=False, default="")


@dataclass(frozen=True)
class Assignment(Statement):
    """An assignment, whose `operator` is "=" or a compound operator such as "+="."""

    target: Expression
    operator: str
    value: Expression


@dataclass(frozen=True)
class Increment(Statement):
    """`accumulator += value`, where `accumulator` is "target" or "jacobian"."""

    accumulator: str
    value: Expression


@dataclass(frozen=True)
class Tilde(Statement):
    """`variate ~ distribution(arguments) T[lower, upper]`."""

    variate: Expression
    distribution: str
    arguments: tuple[Expression, ...]
    lower: Expression | None = None
    upper: Expression | None = None


@dataclass(frozen=True)
class CallStatement(Statement):
    """A call of a void function, or of `print`, `reject` or `fatal_error`."""

    call: Call


@dataclass(frozen=True)
class Jump(Statement):
    """`break`, `continue` or `return`. Only `return` can have a value."""

    keyword: str
    value: Expression | None = None


@dataclass(frozen=True)
class Block(Statement):
    """A pair of braces or a profile block. An empty statement is an empty block."""

    statements: tuple[Statement, ...]


@dataclass(frozen=True)
class Branch(Node):
    condition: Expression
    body: Statement


@dataclass(frozen=True)
class If(Statement):
    """An `if` with all of its `else if` branches."""

    branches: tuple[Branch, ...]
    otherwise: Statement | None


@dataclass(frozen=True)
class While(Statement):
    condition: Expression
    body: Statement


@dataclass(frozen=True)
class For(Statement):
    """A loop over a container, or over a range, for which `iterable` is a Slice."""

    variable: str
    iterable: Expression
    body: Statement


@dataclass(frozen=True)
class Argument(Node):
    type: UnsizedType
    name: str


@dataclass(frozen=True)
class FunctionDefinition(Node):
    """A user-defined function. A forward declaration has no `body`."""

    return_type: UnsizedType
    name: str
    arguments: tuple[Argument, ...]
    body: Statement | None


@dataclass(frozen=True)
class Program(Node):
    functions: tuple[FunctionDefinition, ...] = ()
    data: tuple[Statement, ...] = ()
    transformed_data: tuple[Statement, ...] = ()
    parameters: tuple[Statement, ...] = ()
    transformed_parameters: tuple[Statement, ...] = ()
    model: tuple[Statement, ...] = ()
    generated_quantities: tuple[Statement, ...] = ()


def list_children(node: Node) -> list[Node]:
    children: list[Node] = []
    for value in vars(node).values():
        if isinstance(value, Node):
            children.append(value)
        elif type(value) is tuple:
            children.extend(value)
    return children


def walk_nodes(*roots: Node | None) -> Iterator[Node]:
    """Yield `roots` and their descendants in pre-order, without recursion."""
    stack = [root for root in reversed(roots) if root is not None]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(list_children(node)))


def collect_variable_names(*roots: Node | None) -> frozenset[str]:
    return frozenset(node.name for node in walk_nodes(*roots) if isinstance(node, Variable))


def collect_function_names(*roots: Node | None) -> frozenset[str]:
    return frozenset(node.name for node in walk_nodes(*roots) if isinstance(node, Call))
