"""The settings, command and sources that a report shows.

Reports get shared, and a study's inputs can be real data. So the report shows the shapes and
hashes of arrays, and never their values.
"""

import ast
import hashlib
import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flatrank.core.config import Study, split_reference
from flatrank.storage.layout import ResultsDirectory
from flatrank.storage.manifest import RunManifest
from flatrank.study.serialization import serialize_study

_MAX_TEXT_LENGTH = 40_000
_MAX_NAME_COUNT = 100
_VALUE_KEYS = ("data", "observed", "inits", "sampler")  # study keys that can hold arrays
_ASSIGNMENT_PATTERN = re.compile(
    rf"((?:--set=)?(?:{'|'.join(_VALUE_KEYS)})\b[^=]*=)(.*)", re.DOTALL
)


def format_settings(study: Study) -> str:
    settings = serialize_study(study)
    for key in _VALUE_KEYS:
        if isinstance(values := settings[key], Mapping):
            is_data = key in ("data", "observed")
            settings[key] = _redact_mapping(values, is_data)
    return json.dumps(settings, indent=1)[:_MAX_TEXT_LENGTH]


def _redact_mapping(values: Mapping[str, Any], is_data: bool) -> Any:
    """A mapping within the data can be a column by row label, so it is redacted as a whole."""
    if len(values) > _MAX_NAME_COUNT:
        return _describe_array(values)
    redacted = dict(values)
    for name, value in values.items():
        if isinstance(value, Mapping) and not is_data:
            redacted[name] = _redact_mapping(value, is_data)
        elif isinstance(value, (list, tuple, Mapping, str) if is_data else (list, tuple)):
            redacted[name] = _describe_array(value)
    return redacted


def _describe_array(value: Any) -> str:
    digest = hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:12]
    shape, item = [len(value)], value
    while isinstance(item, list | tuple) and item and isinstance(item := item[0], list | tuple):
        shape.append(len(item))
    return f"<shape {' x '.join(map(str, shape))}, sha256 {digest}>"


def redact_command(command: str) -> str:
    """Replace the arrays and mappings that `command` assigns to study keys."""

    def redact_argument(argument: str) -> str:
        match = _ASSIGNMENT_PATTERN.fullmatch(argument)
        return f"{match[1]}..." if match and re.search(r"[\[{,\n]", match[2]) else argument

    try:
        arguments = shlex.split(command)
    except ValueError:
        return command.partition(" ")[0]
    redacted = list(map(redact_argument, arguments))
    return command if redacted == arguments else shlex.join(redacted)


def read_sources(directory: ResultsDirectory, manifest: RunManifest) -> dict[str, str]:
    """Return the source of the model and of the simulator by file name, with line numbers."""
    if manifest.is_imported:
        return {}
    sources = {}
    for key, reference in manifest.get_snapshot_study(directory).list_references():
        path = Path(split_reference(reference)[0])
        is_program = key.startswith(("model", "simulator")) and path.suffix in (".stan", ".py")
        if is_program and path.is_file():
            sources[path.name] = _format_source(path)[:_MAX_TEXT_LENGTH]
    return sources


def _format_source(path: Path) -> str:
    """Of a Python file, keep the imports and definitions: other statements can hold data."""
    content = path.read_bytes()
    lines = dict(enumerate(content.decode(errors="replace").split("\n"), 1))
    if path.suffix == ".py":
        for node in ast.parse(content).body:
            if not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom):
                for number in range(node.lineno, (node.end_lineno or node.lineno) + 1):
                    lines.pop(number, None)
                lines[node.lineno] = "..."
    return "\n".join(f"{number:>4}  {line}" for number, line in sorted(lines.items()))
