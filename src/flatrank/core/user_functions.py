"""Loading and calling the user's Python functions."""

import importlib.util
import pickle
import sys
import traceback
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from flatrank.core.config import split_reference
from flatrank.core.errors import DISK_FULL_ERRNOS, InputError, RunError, suggest_alternative
from flatrank.core.types import FitError, Values

_MAX_MESSAGE_LENGTH = 600


class UserFunction:
    """A function of the user's. Its exceptions become `FitError`s that name the raising line."""

    def __init__(self, reference: str) -> None:
        file, name = split_reference(reference)
        path = Path(file)
        self.label = str(name) if path.suffix == ".pickle" else f"{path.name}:{name}"
        self._directory = path.parent
        self.function: Callable[..., Any]
        if path.suffix == ".pickle":
            sys.path.insert(0, str(Path.cwd()))  # holds the snapshot of `depends`
            self.function = pickle.loads(path.read_bytes())
            return
        module = _load_module(path)
        if not callable(getattr(module, str(name), None)):
            hint = suggest_alternative(str(name), vars(module))
            raise InputError(f"{path.name} has no function '{name}'.{hint}")
        self.function = getattr(module, str(name))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            return self.function(*arguments, **keywords)
        except MemoryError as error:
            raise RunError(f"{self.label} ran out of memory.") from error
        except (Exception, SystemExit) as error:
            if isinstance(error, OSError) and error.errno in DISK_FULL_ERRNOS:
                raise
            if isinstance(error, TypeError) and not error.__traceback__.tb_next:  # type: ignore[union-attr]
                raise InputError(f"{self.label} has the wrong signature: {error}") from error
            raise FitError(_describe_exception(error, self._directory, self.label)) from error

    def call_for_dict(self, *arguments: Any) -> Values:
        """Call the function, and raise `InputError` unless it returns a mapping."""
        result = self(*arguments)
        if not isinstance(result, Mapping):
            raise InputError(
                f"{self.label} must return a dict of names and values, not {result!r:.80}."
            )
        return dict(result)


@cache
def _load_module(path: Path) -> ModuleType:
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    existing = sys.modules.get(path.stem)
    if existing and getattr(existing, "__file__", None) == str(path):
        return existing
    name = f"{path.stem}_{len(sys.modules)}" if existing else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        description = _describe_exception(error, path.parent, path.name)
        raise InputError(f"Cannot import {description}") from error
    return module


def _describe_exception(error: BaseException, directory: Path, default_location: str) -> str:
    """Return the type and message of `error`, after its innermost frame under `directory`."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_relative_to(directory)
    ]
    location = default_location
    if frames:
        location = f"{Path(frames[-1].filename).name}, line {frames[-1].lineno}"
    hint = ""
    if isinstance(error, FileNotFoundError | ModuleNotFoundError):
        hint = " (Studies run on a copy of their files: list any more of yours under `depends`.)"
    return f"{location}: {type(error).__name__}: {error}"[:_MAX_MESSAGE_LENGTH] + hint
