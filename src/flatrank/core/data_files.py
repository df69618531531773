"""Data given as a mapping, a JSON file or a directory of JSON files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flatrank.core.errors import InputError


def read_data(source: str | Path | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(source, Mapping):
        return dict(source)
    try:
        values = json.loads(Path(source).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {error}") from error
    if not isinstance(values, dict):
        raise InputError(f'{source} must hold names and values, such as {{"J": 8}}.')
    return values


def list_simulation_files(directory: str | Path) -> list[Path]:
    """Return the JSON files of precomputed simulations, in the order of their indices."""
    files = [
        file
        for file in Path(directory).iterdir()
        if file.suffix.lower() == ".json" and not file.name.startswith(".")
    ]
    return sorted(files, key=lambda file: (len(file.name), file.name))
