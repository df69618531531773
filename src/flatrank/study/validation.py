"""Validation of a study's keys and values. Errors are `SettingError`s."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from flatrank.backends.registry import BACKEND_MODULES, get_backend
from flatrank.core.config import (
    CandidateModel,
    SettingError,
    Study,
    TwoStepSimulator,
    is_stan_program,
)
from flatrank.core.errors import suggest_alternative
from flatrank.study.serialization import SECTION_TYPES

FUNCTION_FORM = "file.py:function"
EXPECTED_FORMS = {
    "model": f"a Stan program or {FUNCTION_FORM}",
    "simulator": f"{FUNCTION_FORM}, a Stan program or a directory of JSON files",
    "data": "a mapping or a JSON file",
    "observed": "a mapping or a JSON file",
    "inits": f"a number, a mapping or {FUNCTION_FORM}",
}
_OBSERVE_REQUIREMENT = f"posterior SBC needs `simulator: {{observe: {FUNCTION_FORM}}}`."
_UNKNOWN_KEY = "unexpected_keyword_argument"


def list_keys(section_type: type) -> list[str]:
    return [field.name for field in fields(section_type)]


def validate_section(section_type: type, values: Mapping[str, Any], prefix: str = "") -> Any:
    """Return `values` as an instance of `section_type`. `prefix` precedes keys in errors."""
    try:
        return TypeAdapter(section_type).validate_python(values)
    except ValidationError as failure:
        # Report an unknown key first, since a misspelt key is also a missing one.
        error = min(failure.errors(), key=lambda error: error["type"] != _UNKNOWN_KEY)
    keys = [str(key) for key in error["loc"] if key != TwoStepSimulator.__name__]
    dotted_key = prefix + ".".join(keys)
    if error["type"] == _UNKNOWN_KEY:
        if keys[1:]:
            section_type = CandidateModel if keys[0] == "models" else SECTION_TYPES[keys[-2]]
        valid_keys = list_keys(section_type)
        hint = suggest_alternative(keys[-1].lower(), valid_keys)
        hint = hint or f" The keys are {', '.join(valid_keys)}."
        raise SettingError(dotted_key, f"unknown key.{hint}")
    if error["type"] == "missing":
        raise SettingError(dotted_key, "this key is required.")
    if keys[0] in EXPECTED_FORMS:
        raise SettingError(keys[0], f"must be {EXPECTED_FORMS[keys[0]]}, not {error['input']!r}.")
    is_section = error["type"] in ("dataclass_type", "dict_type")
    cause = "must be a mapping" if is_section else error["msg"].lower()
    raise SettingError(dotted_key, f"{cause}, not {error['input']!r}.")


def list_options_types() -> list[type]:
    """Return the dataclass of every method of every backend."""
    groups = (get_backend(name).options_types.values() for name in BACKEND_MODULES)
    return list(dict.fromkeys(options_type for group in groups for options_type in group))


def validate_sampler(settings: Mapping[str, Any], backend_name: str) -> tuple[dict[str, Any], type]:
    """Return the settings in their declared types, and the dataclass that declares them."""
    settings = {key: value for key, value in settings.items() if value is not None}
    options_types = get_backend(backend_name).options_types
    method = next(iter(options_types))
    subject = f"a {backend_name.capitalize()} model"
    if len(options_types) > 1:
        method = str(settings.get("method", method))
        subject = f"method {method}"
        if method not in options_types:
            cause = f"must be one of {', '.join(options_types)}, not '{method}'."
            raise SettingError("sampler.method", cause)
    valid_keys = list_keys(options_types[method])
    for key in settings:
        if key not in valid_keys and any(key in list_keys(t) for t in list_options_types()):
            cause = f"does not apply to {subject}, which takes {', '.join(valid_keys)}."
            raise SettingError(f"sampler.{key}", cause)
    options = validate_section(options_types[method], settings, "sampler.")
    return {key: getattr(options, key) for key in settings}, options_types[method]


def check_key_combinations(study: Study) -> None:
    if study.models is not None:
        return  # `resolve_model_set` has the rules of such a study
    if not study.model:
        raise SettingError("model", "this key is required.")
    if study.quantities == []:
        raise SettingError("quantities", "is empty. Leave it out to rank every quantity.")
    needs_data_variables = is_stan_program(study.simulator) and not is_stan_program(study.model)
    if needs_data_variables and study.data_variables is None:
        cause = "a Python model has no data block, so list the simulator's outputs that are data."
        raise SettingError("data_variables", cause)
    if study.simulator is None and not is_stan_program(study.model):
        if study.backend == "auto" or not get_backend(study.backend).simulates_from_model:
            cause = "unless the model is a Stan program, or `backend` is numpyro or pymc."
            raise SettingError("simulator", f"this key is required, {cause}")
        if study.observed is not None:
            raise SettingError("observed", _OBSERVE_REQUIREMENT)
    steps = study.simulator if isinstance(study.simulator, TwoStepSimulator) else None
    if study.has_declared_rows and (study.observed is None or not is_stan_program(study.model)):
        raise SettingError("simulator.row_parameters", "needs `observed` and a Stan model.")
    if study.outcomes == []:
        raise SettingError("outcomes", "is empty. Leave it out to simulate every outcome.")
    if study.outcomes and study.simulator is not None and not study.has_declared_rows:
        raise SettingError("outcomes", "applies to a derived simulator. Remove it or `simulator`.")
    if study.accept and isinstance(study.simulator, str) and Path(study.simulator).is_dir():
        raise SettingError("accept", "a precomputed simulation cannot be drawn again.")
    if study.protocol.is_quick and study.has_derived_simulator:
        raise SettingError(
            "protocol",
            "the quick check compares a program with its simulator, so with a simulator derived "
            "from that program it would test almost nothing. Run the full study, which tests the "
            "sampler, or give an independent `simulator`."
            + (" If this one is, set `independent_simulator: true`." if study.simulator else ""),
        )
    if study.observed is not None and study.simulator is not None and not steps:
        raise SettingError("observed", _OBSERVE_REQUIREMENT)
    if steps and not steps.prior and study.observed is None:
        raise SettingError("simulator.prior", "this key is required, unless `observed` is given.")
