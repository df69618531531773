"""Python objects in a study: functions become files, and arrays become lists."""

import sys
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import cloudpickle

from flatrank.core.errors import InputError
from flatrank.pipeline.default_directory import save_function_identity
from flatrank.study.imports import is_installed


def convert_to_document(
    keys: Mapping[str, Any], temp_directory: Path, key_path: str = ""
) -> dict[str, Any]:
    """Convert `keys` to the types of a study file. Functions are pickled into `temp_directory`."""
    return {
        str(key): _convert_value(value, temp_directory, f"{key_path}{key}")
        for key, value in keys.items()
    }


def _convert_value(value: Any, temp_directory: Path, key_path: str) -> Any:
    if isinstance(value, Mapping):
        return convert_to_document(value, temp_directory, f"{key_path}.")
    if key_path == "models" and isinstance(value, list | tuple):  # each function has its own file
        return [_convert_value(item, temp_directory, f"models.{i}") for i, item in enumerate(value)]
    if isinstance(value, list | tuple | range):
        return [_convert_value(item, temp_directory, key_path) for item in value]
    if isinstance(value, PathLike):
        return str(Path(value).absolute())
    if hasattr(value, "to_numpy"):
        return value.to_numpy().tolist()
    if hasattr(value, "tolist"):
        return value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if not callable(value) or key_path.startswith(("data", "observed", "sampler")):
        raise InputError(
            f"{key_path}: must be a number, text, a list or an array, not {value!r:.60}."
        )
    file = temp_directory / f"{key_path}.pickle"
    try:
        file.write_bytes(_pickle_function(value))
    except (TypeError, cloudpickle.pickle.PicklingError) as error:
        raise InputError(f"{key_path}: the function cannot be sent to the jobs: {error}") from error
    save_function_identity(value, file)
    return f"{file}:{getattr(value, '__name__', 'function').replace(':', '')}"


def _pickle_function(function: Any) -> bytes:
    """Pickle local modules by value, so that an edit to one changes the configuration hash."""
    registered = cloudpickle.list_registry_pickle_by_value()
    local_modules = [
        module
        for name, module in list(sys.modules.items())
        if (file := getattr(module, "__dict__", {}).get("__file__"))
        and module.__name__ == name
        and name.partition(".")[0] not in {"flatrank", "__main__", *registered}
        and not is_installed(Path(file))
    ]
    for module in local_modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(function)
    finally:
        for module in local_modules:
            cloudpickle.unregister_pickle_by_value(module)
