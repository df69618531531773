"""Loads a study: applies overrides, validates it, resolves its paths and fills in defaults."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from flatrank.backends.registry import get_backend
from flatrank.backends.selection import resolve_backends
from flatrank.core.config import (
    INCLUDE_PATHS_KEY,
    USER_HEADER_KEY,
    SettingError,
    Study,
    is_stan_program,
    split_reference,
)
from flatrank.core.data_files import list_simulation_files, read_data
from flatrank.core.errors import InputError, suggest_alternative
from flatrank.study.document import find_key_line, read_document, set_dotted_key
from flatrank.study.model_set import check_stan_models, resolve_model_set
from flatrank.study.presets import expand_preset
from flatrank.study.validation import (
    EXPECTED_FORMS,
    FUNCTION_FORM,
    check_key_combinations,
    list_keys,
    validate_sampler,
    validate_section,
)


def read_study(
    source: Path | Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> Study:
    """Load a study file, or a mapping whose paths are relative to the working directory.

    A Stan program stands for a mapping with only that `model`. `overrides` maps dotted keys to
    values. References in the result are absolute paths.
    """
    overrides, location = overrides or {}, "The study"
    if isinstance(source, Path) and is_stan_program(str(source)):
        location, source = f"The study of {source}", {"name": source.stem, "model": str(source)}
    try:
        if isinstance(source, Path):
            document = {"name": source.stem, **read_document(source)}
            return _load_document(document, overrides, source.absolute().parent)
        return _load_document(dict(source), overrides, Path.cwd())
    except SettingError as error:
        is_overridden = any(f"{error.key}.".startswith(f"{key}.") for key in overrides)
        if isinstance(source, Path) and is_overridden:
            location = f"{source}, as overridden"
        elif isinstance(source, Path):
            line = find_key_line(source, error.key.split("."))
            location = f"{source}, line {line}" if line else str(source)
        raise InputError(f"{location}: {error}") from None


def _load_document(
    document: dict[str, Any], overrides: Mapping[str, Any], base_directory: Path
) -> Study:
    document = _expand_short_forms(document)
    for key, value in overrides.items():
        if key.startswith("data.") and isinstance(file := document.get("data"), str):
            document["data"] = read_data(_resolve_reference("data", file, base_directory))
        document = _expand_short_forms(set_dotted_key(document, key, value))
    study: Study = validate_section(Study, document)
    study = study.map_references(lambda key, text: _resolve_reference(key, text, base_directory))
    check_key_combinations(study)
    if isinstance(study.simulator, str) and Path(study.simulator).is_dir():
        available_count = len(list_simulation_files(study.simulator))
        if not available_count:
            raise SettingError("simulator", f"{study.simulator} holds no .json file.")
        if "simulations" not in document:
            study = replace(study, simulations=available_count)
    study = _apply_defaults(study, list(document.get("protocol", ())))
    if study.is_model_set:
        check_stan_models(study)
    elif is_stan_program(study.model) and (study.simulator is None or study.has_declared_rows):
        from flatrank.study.derived_simulator import resolve_derived_simulator  # imports scipy

        return resolve_derived_simulator(study)
    return study


def _apply_defaults(study: Study, explicit_protocol_keys: list[str]) -> Study:
    if study.protocol.is_quick and study.sampler.get("method", "nuts") != "nuts":
        study = replace(study, sampler={})  # the quick check does not run the study's sampler
    study = resolve_backends(study) if study.models is None else resolve_model_set(study)
    settings, options_type = validate_sampler(study.sampler, study.backend)
    study = replace(study, sampler=settings)
    study = expand_preset(study, explicit_protocol_keys, list_keys(options_type))
    backend = get_backend(study.backend)
    study = replace(study, sampler=backend.resolve_settings(study))
    capabilities = backend.get_capabilities(study)
    if study.protocol.is_quick and not capabilities.reversible_kernel:
        cause = (
            "quick needs a reversible kernel that can start at the truth, and the backend "
            f"{study.backend} has none. Give a Stan, NumPyro or PyMC model, or run the full study."
        )
        raise SettingError("protocol", cause)
    if capabilities.independent_draws:
        return replace(study, protocol=replace(study.protocol, independent=True))
    return study


def _expand_short_forms(document: dict[str, Any]) -> dict[str, Any]:
    """Expand `protocol: NAME` and the like. A key with no value counts as absent."""
    expanded = {key: value for key, value in document.items() if value is not None}
    for key, inner_key in ("protocol", "name"), ("sampler", "method"):
        if isinstance(expanded.get(key), str):
            expanded[key] = {inner_key: expanded[key]}
    for key in "quantities", "outcomes", "depends", "data_variables", "unused_data":
        if isinstance(expanded.get(key), str):
            expanded[key] = [expanded[key]]
    if isinstance(expanded.get("name"), int | float):
        expanded["name"] = str(expanded["name"])
    return expanded


def _resolve_reference(key: str, reference: str, base_directory: Path) -> str:
    """Return `reference` with an absolute path, after checking that it suits `key`."""
    file, function_name = split_reference(reference)
    role = key.rpartition(".")[2] if key.startswith("models.") else key
    path = Path(os.path.normpath(base_directory / Path(file).expanduser()))
    if not path.exists():
        hint = suggest_alternative(path.name, [entry.name for entry in path.parent.glob("*")])
        raise SettingError(key, f"{path} does not exist.{hint}")
    if key in ("data", "observed"):
        is_valid = path.is_file() and not function_name
    elif key in ("depends", INCLUDE_PATHS_KEY, USER_HEADER_KEY):
        is_valid = not function_name
    else:
        is_program = role in ("model", "simulator") and is_stan_program(str(path))
        is_valid = bool(function_name) or is_program or (role == "simulator" and path.is_dir())
    if not is_valid:
        expected_form = EXPECTED_FORMS.get(role, FUNCTION_FORM)
        raise SettingError(key, f"must be {expected_form}, not '{reference}'.")
    if key in ("data", "observed"):
        read_data(path)
    return f"{path}:{function_name}" if function_name else str(path)
