"""Traces the modules and files outside the snapshot that a worker uses.

Python's audit events report the files that Python code opens or passes to another program. Compiled
libraries open files without an event, so absolute paths in the study's code and data count too.
"""

import ast
import os
import pickletools
import site
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flatrank.core.config import Study, split_reference
from flatrank.core.data_files import read_data
from flatrank.storage.dependencies import Dependencies, compute_fingerprint, get_dependency_name
from flatrank.study.imports import get_library_version, is_installed

# A worker inherits these already imported, so it cannot tell whether the user's code uses them.
_INHERITED_LIBRARIES = ("numpy", "pandas", "pyarrow", "scipy")
_READ_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "ctypes.dlopen"})
_COMMAND_EVENTS = frozenset({"subprocess.Popen", "os.system", "sqlite3.connect"})
_TRACED_EVENTS = _READ_EVENTS | _COMMAND_EVENTS | {"os.rename"}
_HOME_CACHES = (".cache", ".cmdstan", ".matplotlib", ".nv", ".pytensor", "Library/Caches")
_CACHE_VARIABLES = ("FLATRANK_CACHE", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "CMDSTAN")


@dataclass
class Trace:
    """What a worker has used since its last trace."""

    dependencies: Dependencies = field(default_factory=Dependencies)
    mentioned_paths: set[str] = field(default_factory=set)  # may be inputs or outputs


class DependencyTracer:
    """Created in a job. Its forked workers collect traces, and the job adds them up."""

    def __init__(self, study: Study, snapshot_directory: Path) -> None:
        self._study, self._snapshot_prefix = study, f"{snapshot_directory.absolute()}/"
        self._ignored_prefixes = (self._snapshot_prefix, *_list_system_prefixes())
        self._start_time = self._collection_time = time.time()
        self._total, self._pending = Trace(), Trace()
        self._seen_paths: set[str] = set()
        self._seen_modules: set[str] = set()
        self._is_active = False

    def add_trace(self, trace: Trace) -> None:
        self._total.dependencies.merge_from(trace.dependencies)
        self._total.mentioned_paths |= trace.mentioned_paths

    def get_dependencies(self) -> Dependencies:
        """Return the sum of all traces, once the workers have ended."""
        dependencies = self._total.dependencies
        for path in self._total.mentioned_paths | set(_list_study_strings(self._study)):
            is_external = path.startswith("/") and not path.startswith(self._snapshot_prefix)
            if (
                not is_external
                or path.startswith(("/proc/", "/sys/"))
                or path in dependencies.files
            ):
                continue
            with suppress(OSError, ValueError):
                if Path(path).is_file() and Path(path).stat().st_mtime < self._start_time:
                    dependencies.files[path] = compute_fingerprint(path)
        dependencies.versions = {name: get_library_version(name) for name in _INHERITED_LIBRARIES}
        return dependencies

    def start_tracing(self, temp_directory: Path) -> None:
        """Call this in a worker only: an audit hook cannot be removed."""
        self._ignored_prefixes += (f"{temp_directory}/",)
        self._seen_modules, self._is_active = set(sys.modules), True
        sys.addaudithook(self._on_audit_event)

    def collect_trace(self, has_failed: bool) -> Trace | None:
        """Return what is new since the last call, if anything is.

        A file that only failed simulations found missing is left out. They are retried, and the
        other simulations remain valid when the file appears.
        """
        self._is_active = False
        if len(sys.modules) != len(self._seen_modules):
            module_names = set(sys.modules)
            for name in module_names - self._seen_modules:
                self._add_module(name)
            self._seen_modules = module_names
        trace, self._pending = self._pending, Trace()
        for path, fingerprint in list(trace.dependencies.files.items()) if has_failed else ():
            if fingerprint in ("missing", "unreadable"):
                del trace.dependencies.files[path]
                self._seen_paths.discard(path)
        self._collection_time, self._is_active = time.time(), True
        return None if trace == Trace() else trace

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _TRACED_EVENTS or not self._is_active:
            return
        self._is_active = False  # hashing a file raises events too
        try:
            if event in _COMMAND_EVENTS:
                words = {
                    word for text in _list_strings(arguments[:2]) for word in (text, *text.split())
                }
                self._pending.mentioned_paths |= {w for w in words if not self._is_ignored(w)}
            elif event == "os.rename":
                self._add_file(arguments[1], is_output=True)
            elif event == "open":
                self._add_file(arguments[0], is_output=bool(arguments[2] & os.O_ACCMODE))
            elif not sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
                self._add_file(arguments[0], is_output=False)
        except (OSError, ValueError):
            pass  # an invalid path: the audited call reports it
        finally:
            self._is_active = True

    def _add_file(self, file: Any, is_output: bool) -> None:
        if not isinstance(file, str | bytes | os.PathLike):
            return
        path = os.path.abspath(os.fsdecode(file))  # noqa: PTH100
        if self._is_ignored(path):
            return
        if is_output:
            self._pending.dependencies.output_paths.add(path)
        # The import system and `importlib.metadata` list the directories of sys.path.
        elif path not in self._seen_paths and path not in sys.path:
            # A file that changed during this simulation is the output of a program that it ran.
            modification_time = Path(path).stat().st_mtime if Path(path).exists() else 0
            if not self._collection_time <= modification_time <= time.time():
                self._seen_paths.add(path)
                self._pending.dependencies.files[path] = compute_fingerprint(path)

    def _add_module(self, name: str) -> None:
        file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
        top_level_name = name.partition(".")[0]
        if not isinstance(file, str) or top_level_name in (*_INHERITED_LIBRARIES, "flatrank"):
            return
        path = Path(file).absolute()
        key = get_dependency_name(path)
        if not Path(key).is_absolute() or not self._is_ignored(key):
            self._pending.dependencies.files.setdefault(key, compute_fingerprint(key))
        if path.suffix == ".py" and not is_installed(path):
            with suppress(OSError, SyntaxError):
                nodes = ast.walk(ast.parse(path.read_bytes()))
                constants = [node.value for node in nodes if isinstance(node, ast.Constant)]
                self._pending.mentioned_paths.update(_list_strings(constants))

    def _is_ignored(self, path: str) -> bool:
        return f"{path}/".startswith(self._ignored_prefixes) or "/__pycache__/" in path


def needs_tracing(study: Study) -> bool:
    """Return whether `study` runs Python code of the user's."""
    return any(split_reference(reference)[1] for _, reference in study.list_references())


def _list_system_prefixes() -> list[str]:
    """Return the locations of the system, of installed software and of libraries' caches."""
    directories: list[str | Path] = [
        "/proc",
        "/sys",
        "/dev",
        "/var/cache",
        Path(__file__).parents[1],
    ]
    directories += [os.path.expanduser(f"~/{name}") for name in _HOME_CACHES]  # noqa: PTH111
    directories.append(sysconfig.get_path("stdlib"))
    directories += [*site.getsitepackages(), site.getusersitepackages()]
    directories += filter(None, map(os.environ.get, _CACHE_VARIABLES))
    for root in "/", "/usr", "/usr/local", sys.prefix, sys.base_prefix:
        directories += [Path(root, name) for name in ("bin", "etc", "lib", "lib64", "share")]
    return [f"{Path(directory).absolute()}/" for directory in directories]


def _list_study_strings(study: Study) -> Iterator[str]:
    """Yield the strings in the data, the sampler's settings and the pickled functions."""
    yield from _list_strings([read_data(study.data), study.sampler])
    for _, reference in study.list_references():
        file, function_name = split_reference(reference)
        if function_name and file.endswith(".pickle"):
            operations = pickletools.genops(Path(file).read_bytes())
            yield from (value for _, value, _ in operations if isinstance(value, str))


def _list_strings(value: Any) -> Iterator[str]:
    """Yield the strings within nested containers that contain a slash."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            if not isinstance(item, int | float):
                yield from _list_strings(item)
    elif isinstance(value, str | bytes | os.PathLike) and "/" in (text := os.fsdecode(value)):
        yield text
