"""A study's key, and the copy of its inputs that jobs read."""

import platform
import shutil
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import flatrank
from flatrank.backends.registry import list_backend_sources
from flatrank.core.config import INCLUDE_PATHS_KEY, Study, split_reference
from flatrank.core.data_files import list_simulation_files
from flatrank.core.errors import RunError
from flatrank.core.files import get_common_directory, hash_file, write_atomically, write_json
from flatrank.storage.layout import ResultsDirectory
from flatrank.storage.manifest import RunManifest
from flatrank.study.imports import trace_imports
from flatrank.study.serialization import (
    compute_config_hash,
    get_canonical_settings,
    serialize_study,
)


def own_versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("numpy", "scipy", "snakemake")}
    return {"flatrank": flatrank.__version__, "python": platform.python_version(), **libraries}


def identify(study: Study, command: str) -> tuple[RunManifest, dict[str, str]]:
    """The run, and where each file of its frozen copy comes from."""
    files: set[Path] = set()
    unfrozen: dict[str, str] = {}
    imported: dict[str, str] = {}
    available = None
    for key, reference in study.list_references():
        path = Path(split_reference(reference)[0])
        if key == "simulator" and path.is_dir():
            files.update(ready := list_simulation_files(path))
            available = len(ready)
            continue
        # Of an include path, only the files that the programs include are inputs.
        for file in _files_in(path) if key != INCLUDE_PATHS_KEY else ():
            files.add(file)
            if file.suffix == ".py":
                found = trace_imports(file)
                files |= found.local
                unfrozen |= {f"module {name}": hash_file(at) for name, at in found.editable.items()}
                imported |= found.installed
    for backend, source in list_backend_sources(study):
        files.update(backend.list_source_files(source, study))
        imported |= backend.get_versions()

    # Notebook functions lie in a scratch folder, whose place must not change the key.
    called = (split_reference(reference) for _, reference in study.list_references())
    pickled = {Path(file) for file, function in called if function and file.endswith(".pickle")}
    folders = {Path(ref, "*") for _, ref in study.list_references() if Path(ref).is_dir()}
    root = get_common_directory((files | folders) - pickled or pickled)

    def frozen_name(path: Path) -> str:
        return Path("files", path.name if path in pickled else path.relative_to(root)).as_posix()

    def frozen_reference(_: str, reference: str) -> str:
        file, function = split_reference(reference)
        return frozen_name(Path(file)) + (f":{function}" if function else "")

    sources = {frozen_name(file): str(file) for file in sorted(files)}
    hashes = {name: hash_file(Path(file)) for name, file in sources.items()} | unfrozen
    frozen = study.map_references(frozen_reference)
    key = compute_config_hash(frozen, hashes, imported)
    return RunManifest(key, frozen, hashes, own_versions() | imported, command, available), sources


def _files_in(path: Path) -> Iterator[Path]:
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file() and "__pycache__" not in file.parts:
            yield file


def freeze(folder: ResultsDirectory, run: RunManifest, sources: dict[str, str]) -> None:
    inputs = folder.get_snapshot_directory(run.config_hash)
    for name, source in sources.items():
        if not (inputs / name).is_file() or hash_file(inputs / name) != run.file_hashes[name]:
            with write_atomically(inputs / name) as partial:
                shutil.copyfile(source, partial)
                if hash_file(partial) != run.file_hashes[name]:
                    raise RunError(f"{source} changed as the study started. Run it again.")
    write_json(inputs / "study.json", serialize_study(run.study))


def what_changed(old: RunManifest, new: RunManifest) -> str:
    def differing(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
        return [name for name in before | after if before.get(name) != after.get(name)]

    changes = [
        f"`{key}`"
        for key in differing(get_canonical_settings(old.study), get_canonical_settings(new.study))
    ]
    changes += [name.removeprefix("files/") for name in differing(old.file_hashes, new.file_hashes)]
    changes += [f"the version of {name}" for name in differing(old.versions, new.versions)]
    return ", ".join(changes[:8]) or "the way that flatrank makes records"
