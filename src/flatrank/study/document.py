"""The text of a study file: parsing it within limits, overriding keys, and finding their lines."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError, events

from flatrank.core.errors import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 1_000_000


def read_document(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such study file.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over 1 MB. Put large data in a JSON file: `data: data.json`.")
    document = parse_yaml(path.read_bytes(), str(path))
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold keys and values, such as `model: model.stan`.")
    return document


def parse_yaml(text: str | bytes, source: str) -> Any:
    try:
        _check_event_stream(text, source)
        document = YAML(typ="safe").load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        location = f", line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or error
        raise InputError(f"{source}{location}: not valid YAML: {cause}") from error
    return document


def _check_event_stream(text: str | bytes, source: str) -> None:
    """Enforce the limits before the document is built, with aliases and merge keys expanded."""
    anchored: dict[str, tuple[int, int]] = {}  # the value count and depth of each anchor
    stack: list[list[Any]] = [[None, 0, 0]]  # anchor, value count and depth of open collections
    for event in YAML(typ="safe").parse(text):
        if isinstance(event, events.CollectionStartEvent):
            stack.append([event.anchor, 1, 0])
            value_count, depth = 0, 0
        elif isinstance(event, events.CollectionEndEvent):
            anchor, value_count, depth = stack.pop()
            anchored[anchor] = value_count, (depth := depth + 1)
        elif isinstance(event, events.AliasEvent):
            is_recursive = any(event.anchor == anchor for anchor, _, _ in stack)
            value_count, depth = (
                (1, MAX_DEPTH) if is_recursive else anchored.get(event.anchor, (1, 0))
            )
        else:
            value_count, depth = 1, 0
        stack[-1][1:] = stack[-1][1] + value_count, max(stack[-1][2], depth)
        if len(stack) - 1 + depth > MAX_DEPTH:
            raise InputError(f"{source} nests more than {MAX_DEPTH} levels deep.")
        if stack[-1][1] > MAX_VALUES:
            raise InputError(f"{source} expands to more than {MAX_VALUES:,} values.")


def parse_settings(settings: Sequence[str]) -> dict[str, Any]:
    """Overrides from `--set KEY=VALUE`."""
    overrides = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not (key and equals):
            raise InputError(f"--set {setting}: write KEY=VALUE, such as data.n=50.")
        overrides[key] = parse_yaml(value, f"--set {key}")
    return overrides


def set_dotted_key(document: Mapping[str, Any], key: str, value: Any) -> dict[str, Any]:
    """A copy with a dotted key set."""
    first_key, dot, remaining_key = key.partition(".")
    if dot:
        inner = document.get(first_key) or {}
        if not isinstance(inner, Mapping):
            raise InputError(f"Cannot set {key}: '{first_key}' is {inner!r}, which has no keys.")
        value = set_dotted_key(inner, remaining_key, value)
    return {**document, first_key: value}


def find_key_line(path: Path, keys: Sequence[str | int]) -> int | None:
    """The line of the deepest of these nested keys that the file has."""
    node, line = YAML().load(path.read_bytes()), None
    for key in keys:
        if isinstance(node, list) and str(key).isdigit() and int(key) < len(node):
            node, line = node[int(key)], node.lc.item(int(key))[0] + 1
            continue
        if not isinstance(node, dict) or key not in node or key not in (node.lc.data or {}):  # type: ignore[attr-defined]
            break
        node, line = node[key], node.lc.key(key)[0] + 1
    return line
