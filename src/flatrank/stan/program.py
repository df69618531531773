"""The files, top-level variables and syntax tree of a Stan program."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from flatrank.stan import syntax
from flatrank.stan.parser import DIMENSION_COUNTS, parse_program
from flatrank.stan.tokens import normalise_path, read_tokens


@dataclass(frozen=True)
class Declaration:
    """A top-level variable of a program block."""

    name: str
    base_type: str  # "int", "real", "complex" or "tuple"
    dimension_count: int  # array dimensions plus vector or matrix dimensions
    type_name: str  # the element type's keyword, such as "real" or "simplex"
    size_names: frozenset[str]  # the identifiers in the size expressions
    text: str  # the source on one line, without comments and semicolon
    file: Path
    line: int
    type: syntax.SizedType = field(repr=False)


@dataclass(frozen=True)
class StanProgram:
    files: tuple[Path, ...]  # the program, then its included files in sorted order
    data: dict[str, Declaration]
    parameters: dict[str, Declaration]
    transformed_parameters: dict[str, Declaration]
    generated_quantities: dict[str, Declaration]
    called_functions: frozenset[str]
    tree: syntax.Program = field(repr=False)
    # The text that an engine compiles in place of `files`, if it differs from them.
    rewritten_source: str | None = field(default=None, repr=False)


def inspect_program(source: Path, include_paths: Sequence[Path] = ()) -> StanProgram:
    """Parse `source`. Included files are searched in its directory, then in `include_paths`.

    Raises InputError, with file, line and cause, for a syntax error or a missing file.
    """
    source = normalise_path(source)
    tokens, included_files = read_tokens(source, include_paths)
    tree = parse_program(tokens)
    return StanProgram(
        files=(source, *sorted(included_files)),
        data=collect_declarations(tree.data),
        parameters=collect_declarations(tree.parameters),
        transformed_parameters=collect_declarations(tree.transformed_parameters),
        generated_quantities=collect_declarations(tree.generated_quantities),
        called_functions=syntax.collect_function_names(tree),
        tree=tree,
    )


def collect_declarations(block: Iterable[syntax.Statement]) -> dict[str, Declaration]:
    """Return the top-level variables of `block`, in order."""
    return {
        node.name: Declaration(
            name=node.name,
            base_type=get_base_type(node.type.name),
            dimension_count=len(node.type.array_sizes) + DIMENSION_COUNTS[node.type.name],
            type_name=node.type.name,
            size_names=_collect_size_names(node.type),
            text=node.text,
            file=node.location.file,
            line=node.location.line,
            type=node.type,
        )
        for node in block
        if isinstance(node, syntax.VariableDeclaration)
    }


def get_base_type(type_name: str) -> str:
    if type_name in ("int", "tuple"):
        return type_name
    return "complex" if type_name.startswith("complex") else "real"


def _collect_size_names(sized_type: syntax.SizedType) -> frozenset[str]:
    names = syntax.collect_variable_names(*sized_type.array_sizes, *sized_type.sizes)
    return names.union(*map(_collect_size_names, sized_type.tuple_elements))
