"""Chooses the results directory of a study that was given none."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

from flatrank.core.config import Study, split_reference
from flatrank.core.errors import InputError
from flatrank.storage.layout import ResultsDirectory
from flatrank.storage.manifest import RunManifest, load_manifest
from flatrank.study.serialization import get_canonical_settings

RESULTS_ROOT = Path("results")
_MAX_CLOSURE_DEPTH = 4
_IDENTITY_SUFFIX = ".identity"


def get_origin(study: Study, source: Path | Mapping[str, Any]) -> str | None:
    """Return what identifies a study across edits, or None if the user has named it.

    That is its file. A study that has none is identified by its settings and its functions,
    without their code.
    """
    file = source if isinstance(source, Path) else Path(study.model)
    if study.name == file.stem:
        return f"file {os.path.relpath(file.resolve(), RESULTS_ROOT.resolve())}"
    if isinstance(source, Path) or study.name != Study.name:
        return None
    identified = replace(study, backend="auto").map_references(_identify_reference)
    settings = json.dumps(get_canonical_settings(identified), sort_keys=True)
    return f"call {hashlib.sha256(settings.encode()).hexdigest()[:16]}"


def select_default_directory(study: Study, origin: str | None) -> ResultsDirectory:
    """Return results/NAME, or results/NAME-2 and so on if that belongs to another origin."""
    name = re.sub(r"[^\w.+-]|^\.", "_", study.name)
    name += "-quick" if study.protocol.is_quick else ""
    if origin is None:
        return ResultsDirectory(RESULTS_ROOT / name)
    pattern = re.compile(rf"{re.escape(name)}(-\d+)?")
    manifests = {}
    for path in sorted(RESULTS_ROOT.glob("*")):
        if pattern.fullmatch(path.name):
            with suppress(InputError):
                manifests[path] = load_manifest(ResultsDirectory(path))
    numbered = (RESULTS_ROOT / (name if n == 1 else f"{name}-{n}") for n in count(1))
    candidates = chain(
        (path for path, manifest in manifests.items() if manifest.origin == origin),
        (path for path, manifest in manifests.items() if _can_adopt(manifest, study)),
        (path for path in numbered if path not in manifests),
    )
    return ResultsDirectory(next(candidates))


def save_function_identity(function: Any, pickle_path: Path) -> None:
    """Write what `get_origin` needs to know of a pickled function, so that it need not load it."""
    identity = repr(_identify_value(function, _MAX_CLOSURE_DEPTH))
    pickle_path.with_suffix(_IDENTITY_SUFFIX).write_text(identity, encoding="utf-8")


def _can_adopt(manifest: RunManifest, study: Study) -> bool:
    # Format 1 has no origin, and a study file may have been moved.
    kind, _, file = (manifest.origin or "").partition(" ")
    is_moved = kind == "file" and not Path(os.path.normpath(RESULTS_ROOT.resolve() / file)).exists()
    is_same_model = Path(manifest.study.model).name == Path(study.model).name
    return (
        (manifest.format == 1 or is_moved) and is_same_model and manifest.study.name == study.name
    )


def _identify_reference(_: str, reference: str) -> str:
    file, function_name = split_reference(reference)
    if function_name and (path := Path(file).with_suffix(_IDENTITY_SUFFIX)).exists():
        return path.read_text(encoding="utf-8")
    return os.path.relpath(reference, RESULTS_ROOT.resolve())


def _identify_value(value: Any, depth: int) -> Any:
    """Identify a function by its name and the values bound to it, and other values by content."""
    import cloudpickle

    if not depth:
        return None
    if isinstance(value, partial):
        parts = [value.func, *value.args, *value.keywords, *value.keywords.values()]
    elif hasattr(value, "__func__"):
        parts = [value.__func__, value.__self__]
    elif code := getattr(value, "__code__", None):
        parts = [value.__module__, value.__qualname__]
        with suppress(ValueError):  # an empty cell
            parts += [cell.cell_contents for cell in value.__closure__ or ()]
        if value.__name__ == "<lambda>":
            constants = [each for each in code.co_consts if not isinstance(each, type(code))]
            parts += [code.co_code, code.co_names, constants, value.__defaults__]
    elif isinstance(value, type):
        parts = [value.__qualname__]
    elif type(value).__module__ == "__main__" or (callable(value) and hasattr(value, "__dict__")):
        parts = [type(value), *getattr(value, "__dict__", {}).values()]
    else:
        return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()
    return [_identify_value(part, depth - 1) for part in parts]
