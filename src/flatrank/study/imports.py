"""What a Python file imports, found without running it."""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from flatrank.core.errors import InputError


@dataclass
class Imports:
    local: set[Path] = field(default_factory=set)  # beside the file: frozen with the study
    editable: dict[str, Path] = field(default_factory=dict)  # elsewhere, but not installed
    installed: dict[str, str] = field(default_factory=dict)  # versions


def is_installed(path: Path) -> bool:
    in_library = path.is_relative_to(sysconfig.get_path("stdlib"))
    return in_library or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def trace_imports(script: Path) -> Imports:
    imports = Imports(local={script})
    pending, seen = [(script, script.parent)], {script}
    while pending:
        file, root = pending.pop()
        for directory, module in _list_imported_modules(file):
            top_level_name = module.partition(".")[0]
            base = directory and root
            if not directory:
                base = (
                    script.parent
                    if _has_module(script.parent, top_level_name)
                    else _find_editable_root(top_level_name, imports)
                )
            if not base:
                continue
            for source in set(_list_module_files(directory or base, module)) - seen:
                seen.add(source)
                pending.append((source, base))
                if base == script.parent:
                    imports.local.add(source)
                else:
                    imports.editable[source.relative_to(base).as_posix()] = source
    return imports


def _list_imported_modules(file: Path) -> Iterator[tuple[Path | None, str]]:
    """Dotted names that may be modules, each with the folder that a relative one starts from."""
    try:
        tree = ast.parse(file.read_bytes(), str(file))
    except SyntaxError as error:
        raise InputError(f"{file}, line {error.lineno}: {error.msg}.") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((None, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            directory = file.parents[node.level - 1] if node.level else None
            prefix = f"{node.module}." if node.module else ""
            yield from ((directory, prefix + alias.name) for alias in node.names)


def _has_module(directory: Path, name: str) -> bool:
    if (directory / f"{name}.py").is_file() or (directory / name / "__init__.py").is_file():
        return True
    return (directory / name).is_dir() and name not in sys.modules and not find_spec(name)


def _find_editable_root(name: str, imports: Imports) -> Path | None:
    """The folder that holds a module which is neither standard nor installed."""
    if name in sys.stdlib_module_names or name in imports.installed or name == "__main__":
        return None
    spec = find_spec(name)
    locations = [*(spec.submodule_search_locations or []), spec.origin] if spec else []
    if not locations or not locations[0]:
        return None
    if not is_installed(Path(locations[0])):
        return Path(locations[0]).parent
    distributions = metadata.distributions(name=name)
    imports.installed[name] = next((each.version for each in distributions), "unknown")
    return None


def _list_module_files(directory: Path, module: str) -> Iterator[Path]:
    for part in module.split("."):
        yield from filter(
            Path.is_file, (directory / f"{part}.py", directory / part / "__init__.py")
        )
        directory /= part
