"""The statements that derivation adds to Stan's, and its record of what it cannot derive."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from flatrank.stan import syntax


class Stage(StrEnum):
    """The part of a simulator that a problem concerns."""

    PRIOR = "prior"  # prevents prior SBC
    OBSERVE = "observe"  # prevents prior SBC and posterior SBC
    ROWS = "rows"  # prevents posterior SBC


@dataclass(frozen=True)
class Problem:
    """Something that could not be derived."""

    stage: Stage
    file: Path
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.cause}."


class UnsupportedError(Exception):
    """A construct has no exact translation."""

    def __init__(self, node: syntax.Node, cause: str) -> None:
        super().__init__(cause)
        self.location, self.cause = node.location, cause


@dataclass(frozen=True)
class Load(syntax.Statement):
    """Reads a data variable or a parameter from the dict `source`: "data" or "truth"."""

    name: str
    sizes: tuple[syntax.Expression, ...]
    source: str


@dataclass(frozen=True)
class Check(syntax.Statement):
    """Rejects unless `variable` satisfies its declared constraint."""

    variable: syntax.Variable
    type: syntax.SizedType


@dataclass(frozen=True)
class Bounds(syntax.Node):
    lower: syntax.Expression | None
    upper: syntax.Expression | None


@dataclass(frozen=True)
class Transform(syntax.Node):
    """Maps a drawn value to `function(value, *operands)`. `function` is Python source."""

    function: str
    operands: tuple[syntax.Expression, ...] = ()


@dataclass(frozen=True)
class Draw(syntax.Statement):
    """Gives `name[indices]` a distribution. `variate` is the expression that the program scores."""

    name: str
    indices: tuple[syntax.Expression, ...]
    variate: syntax.Expression


@dataclass(frozen=True)
class BuiltinDraw(Draw):
    family: str
    arguments: tuple[syntax.Expression, ...]
    bounds: tuple[Bounds, ...] = ()
    transforms: tuple[Transform, ...] = ()


@dataclass(frozen=True)
class CustomDraw(Draw):
    """The log density at the variable `value_name` is the sum of the increments in `body`."""

    value_name: str
    body: tuple[syntax.Statement, ...]


@dataclass(frozen=True)
class UnderivedTerm(syntax.Statement):
    """A term of the log density that is not the distribution of a variable."""

    term: syntax.Node
    cause: str


def get_sizes(sized_type: syntax.SizedType) -> tuple[syntax.Expression, ...]:
    """Return the size of every dimension. A square matrix type declares only one."""
    is_square = len(sized_type.sizes) == 1 and sized_type.name.startswith(
        ("cov_", "corr_", "cholesky_")
    )
    return sized_type.array_sizes + sized_type.sizes * (2 if is_square else 1)
