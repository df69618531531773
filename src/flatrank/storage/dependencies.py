"""The files and libraries outside the snapshot that the workers of a study have used."""

import hashlib
import json
import site
import sys
from dataclasses import dataclass, field
from pathlib import Path

from flatrank.core.files import hash_file, read_json, write_text
from flatrank.study.imports import get_library_version

_MAX_HASHED_BYTES = 64 * 2**20
_CONFLICT = "conflict"  # the fingerprint of something that jobs saw in two versions


@dataclass
class Dependencies:
    # Fingerprints by path. The path of an installed module is relative to site-packages.
    files: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)  # by top-level module name
    output_paths: set[str] = field(default_factory=set)  # written by a worker, and so not inputs

    def merge_from(self, other: "Dependencies") -> None:
        for target, source in (self.files, other.files), (self.versions, other.versions):
            for name, value in source.items():
                target[name] = value if target.get(name, value) == value else _CONFLICT
        self.output_paths |= other.output_paths

    def list_conflicts(self) -> list[str]:
        """Name what changed between two jobs. A directory may gain files with no effect."""
        values = self._get_input_files() | self.versions
        names = [name for name, value in values.items() if value == _CONFLICT]
        return _describe_names([n for n in names if n in self.versions or not Path(n).is_dir()])

    def list_changes(self) -> list[str]:
        """Name what differs now from what the workers used."""
        files = self._get_input_files()
        names = [path for path, value in files.items() if compute_fingerprint(path) != value]
        names += [
            name for name, value in self.versions.items() if get_library_version(name) != value
        ]
        return _describe_names(names)

    def list_libraries(self) -> list[str]:
        """Return the top-level names of the installed packages."""
        paths = (Path(path) for path in self.files if not Path(path).is_absolute())
        return sorted({_get_library_name(path) for path in paths} | self.versions.keys())

    def _get_input_files(self) -> dict[str, str]:
        outputs = self.output_paths | {str(Path(path).parent) for path in self.output_paths}
        return {path: value for path, value in self.files.items() if path not in outputs}


def save_dependencies(dependencies: Dependencies, batch_directory: Path) -> None:
    """Write a file named by its content, so that concurrent jobs need no lock."""
    stored = {
        "files": dependencies.files,
        "versions": dependencies.versions,
        "outputs": sorted(dependencies.output_paths),
    }
    text = json.dumps(stored, sort_keys=True, indent=0)
    name = f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"
    if not (path := batch_directory / "dependencies" / name).exists():
        write_text(path, text)


def load_dependencies(batch_directory: Path) -> Dependencies:
    """Return the dependencies of all jobs that wrote to `batch_directory`."""
    merged = Dependencies()
    for path in (batch_directory / "dependencies").glob("[0-9a-f]*.json"):
        try:
            stored = read_json(path)
            part = Dependencies(stored["files"], stored["versions"], set(stored["outputs"]))
        except (ValueError, KeyError):
            part = Dependencies({str(path.absolute()): "damaged"})  # so it counts as changed
        merged.merge_from(part)
    return merged


def compute_fingerprint(name: str) -> str:
    """Return a text that changes when the file `name`, a key of `Dependencies.files`, does."""
    is_library = not Path(name).is_absolute()
    candidates = (Path(entry, name) for entry in sys.path) if is_library else [Path(name)]
    try:
        if not (path := next(filter(Path.exists, candidates), None)):
            return "missing"
        if path.is_dir():
            names = sorted(entry.name for entry in path.iterdir() if entry.name != "__pycache__")
            return hashlib.sha256(json.dumps(names).encode()).hexdigest()
        status = path.stat()
        if status.st_size <= _MAX_HASHED_BYTES and path.is_file():
            return hash_file(path)
    except OSError:
        return "unreadable"
    return f"{status.st_size} bytes" + ("" if is_library else f", modified {status.st_mtime_ns}")


def get_dependency_name(module_path: Path) -> str:
    """Return the key in `Dependencies.files` of a module's file."""
    for directory in *site.getsitepackages(), site.getusersitepackages():
        if module_path.is_relative_to(directory):
            return module_path.relative_to(directory).as_posix()
    return str(module_path)


def _get_library_name(path: Path) -> str:
    return path.parts[0].partition(".")[0]


def _describe_names(names: list[str]) -> list[str]:
    descriptions = (
        name if Path(name).is_absolute() else f"the library {_get_library_name(Path(name))}"
        for name in names
    )
    return list(dict.fromkeys(descriptions))
