"""Splits Stan source files into tokens, and expands `#include` directives."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from flatrank.core.errors import InputError
from flatrank.stan.syntax import Location

MAX_INCLUDE_DEPTH = 50
MAX_TOKEN_COUNT = 1_000_000

_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_TOKEN_PATTERN = re.compile(
    rf"""
      (?P<whitespace>[ \t\r\n\f]+|//[^\n]*|/\*.*?\*/)
    | (?P<identifier>[A-Za-z][A-Za-z0-9_]*)
    | (?P<number>(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][+-]?{_DIGITS})?i?)
    | (?P<string>"[^"\n]*")
    | \#include\s*(?P<include>"[^"\n]*"|'[^'\n]*'|<[^>\n]*>|[^\s]+)
    | (?P<symbol>%/%|\.[*/]=?|\.\^|[-+*/<>=!]=|&&|\|\||/(?!\*)|[-+*%\\^'!<>=?:;,~|(){{}}\[\]])
    | (?P<invalid>/\*|.)
    """,
    re.VERBOSE | re.DOTALL,
)
_INVALID_TOKEN_CAUSES = {
    "/*": "the comment has no closing '*/'",
    '"': "the string has no closing quote",
    "#": "'#' is valid only in '#include FILE'; a comment starts with '//'",
}


class Token(NamedTuple):
    kind: str  # "identifier", "number", "string", "symbol" or "end"
    text: str
    location: Location
    follows_whitespace: bool


def create_syntax_error(location: Location, cause: str) -> InputError:
    return InputError(f"{location}: syntax error: {cause}.")


def normalise_path(path: Path) -> Path:
    """Return `path` as an absolute path without '..', and with symbolic links unresolved."""
    return Path(os.path.normpath(path.absolute()))


def read_tokens(source: Path, include_paths: Sequence[Path]) -> tuple[list[Token], set[Path]]:
    """Return the tokens of `source`, terminated by an "end" token, and the included files."""
    directories = [source.parent, *include_paths]
    tokens: list[Token] = []
    included_files: set[Path] = set()
    token_count = 0

    def append_file(file: Path, ancestors: tuple[Path, ...]) -> None:
        nonlocal token_count
        for token in _scan_file(file):
            token_count += 1
            if token_count > MAX_TOKEN_COUNT:
                raise InputError(f"{source}: the program exceeds {MAX_TOKEN_COUNT:,} tokens.")
            if token.kind != "include":
                tokens.append(token)
                continue
            included = _find_include(token, directories)
            if included in (*ancestors, file):
                raise InputError(f"{token.location}: {included} includes itself recursively.")
            if len(ancestors) >= MAX_INCLUDE_DEPTH:
                raise InputError(
                    f"{token.location}: includes are nested more than {MAX_INCLUDE_DEPTH} deep."
                )
            included_files.add(included)
            append_file(included, (*ancestors, file))

    append_file(source, ())
    tokens.append(Token("end", "", tokens[-1].location if tokens else Location(source, 1), True))
    return tokens, included_files


def _find_include(directive: Token, directories: Sequence[Path]) -> Path:
    name = directive.text.strip("\"'<>")
    for directory in directories:
        if os.path.isfile(directory / name):  # noqa: PTH113 (Path.is_file raises on a long name)
            return normalise_path(directory / name)
    raise InputError(
        f"{directive.location}: the included file '{name}' was not found in "
        f"{', '.join(map(str, directories))}."
    )


def _scan_file(file: Path) -> Iterator[Token]:
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}.") from error
    location = Location(file, 1)
    follows_whitespace = True
    for match in _TOKEN_PATTERN.finditer(text):
        kind = str(match.lastgroup)
        lexeme = match[kind]
        if kind == "invalid":
            cause = _INVALID_TOKEN_CAUSES.get(lexeme, f"invalid character {lexeme!r}")
            raise create_syntax_error(location, cause)
        if kind != "whitespace":
            yield Token(kind, lexeme, location, follows_whitespace)
        follows_whitespace = kind in ("whitespace", "include")
        if follows_whitespace and (newline_count := match[0].count("\n")):
            location = Location(file, location.line + newline_count)
