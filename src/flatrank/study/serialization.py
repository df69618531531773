"""The stored form of a study, and the canonical form that its hash is computed from."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from flatrank.core.config import (
    CandidateModel,
    CompileConfig,
    ProtocolConfig,
    PublishedCounts,
    ReportConfig,
    ResourcesConfig,
    Study,
    TwoStepSimulator,
    is_stan_program,
)
from flatrank.study.presets import PROTOCOL_PRESETS

# Increase this when the same study would give different records.
RECORD_VERSION = 2

# The stored keys of each section. They are part of the results format: add to them, and never
# rename one. A key that a stored study lacks takes its default.
STORED_KEYS: dict[type, str] = {
    Study: "model simulator data name backend simulations seed alpha quantities derived "
    "data_variables inits sampler protocol compile depends observed stop_early batch_size "
    "resources report simulator_backend fallback unused_data outcomes accept independent_simulator "
    "models",
    CandidateModel: "model simulator prior_probability name",
    TwoStepSimulator: "observe prior row_parameters",
    ProtocolConfig: "name draws min_ess max_rhat max_extensions timeout independent ess_method "
    "selection allow_low_ess extension max_marginal_error",
    CompileConfig: "stanc_options cpp_options",
    ResourcesConfig: "memory_mb minutes_per_fit threads gpus",
    ReportConfig: "histograms reference",
    PublishedCounts: "source run usable bins below above",
}
SECTION_TYPES: dict[str, type] = {
    "simulator": TwoStepSimulator,
    "protocol": ProtocolConfig,
    "compile": CompileConfig,
    "resources": ResourcesConfig,
    "report": ReportConfig,
    "reference": PublishedCounts,
}
# These keys change no record.
_UNHASHED_KEYS = (
    "fallback",
    "unused_data",
    "name",
    "simulations",
    "alpha",
    "stop_early",
    "batch_size",
    "resources",
    "independent_simulator",
    "report",
)
# These change only the records of unusable simulations, which are retried when a limit is raised.
LIMIT_KEYS = ("timeout", "max_extensions")


def serialize_study(study: Study) -> dict[str, Any]:
    return dict(_serialize_value(study))


def _serialize_value(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], CandidateModel):
        return list(map(_serialize_value, value))
    if type(value) not in STORED_KEYS:
        return value
    return {key: _serialize_value(getattr(value, key)) for key in STORED_KEYS[type(value)].split()}


def deserialize_study(stored: Mapping[str, Any]) -> Study:
    """Invert `serialize_study`, with no validation."""
    study: Study = _deserialize_section(
        Study, stored if "backend" in stored else _migrate_v1(stored)
    )
    return study


def _deserialize_section(section_type: type, stored: Mapping[str, Any]) -> Any:
    values = {key: stored[key] for key in STORED_KEYS[section_type].split() if key in stored}
    for key in values.keys() & SECTION_TYPES.keys():
        if isinstance(values[key], dict):
            values[key] = _deserialize_section(SECTION_TYPES[key], values[key])
    if values.get("models"):
        values["models"] = [_deserialize_section(CandidateModel, each) for each in values["models"]]
    return section_type(**values)


def _migrate_v1(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 names no backend, and its protocol's name stands for the preset's fixed rules."""
    backend, unused_key = ("cmdstan", "options")
    if not is_stan_program(stored["model"]):
        backend, unused_key = "python", "method"
    preset = PROTOCOL_PRESETS[stored["protocol"]["name"]]
    rules = {key: value for key, value in preset.items() if key not in ("draws", "timeout")}
    return {
        **stored,
        "backend": backend,
        "simulator_backend": "cmdstan" if is_stan_program(stored["simulator"]) else "auto",
        "sampler": {key: value for key, value in stored["sampler"].items() if key != unused_key},
        "protocol": stored["protocol"] | rules | {"extension": "restart"},
    }


def get_canonical_settings(study: Study) -> dict[str, Any]:
    """Return the settings that can change a record, without those at their default.

    A new study key therefore changes no existing hash. A changed default needs a new
    `RECORD_VERSION`.
    """
    defaults = serialize_study(Study(model="", simulator=""))
    stored, settings = serialize_study(study), {}
    stored["protocol"] |= {key: defaults["protocol"][key] for key in LIMIT_KEYS}
    for key, value in stored.items():
        if key in _UNHASHED_KEYS or value == defaults[key]:
            continue
        if key in SECTION_TYPES and isinstance(defaults[key], dict):
            value = {name: item for name, item in value.items() if item != defaults[key][name]}
        settings[key] = value
    return settings


def compute_config_hash(
    study: Study, file_hashes: Mapping[str, str], versions: Mapping[str, str]
) -> str:
    """Return the hash that names the batches of `study`, whose references must be relative."""
    canonical_form = [RECORD_VERSION, get_canonical_settings(study), file_hashes, versions]
    return hashlib.sha256(json.dumps(canonical_form, sort_keys=True).encode()).hexdigest()[:16]
