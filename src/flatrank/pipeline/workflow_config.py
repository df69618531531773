"""Loads the study that Snakemake's `config` describes."""

import contextlib
import shlex
import sys
from pathlib import Path
from typing import Any

from flatrank.core.errors import InputError
from flatrank.pipeline.default_directory import get_origin, select_default_directory
from flatrank.pipeline.invocation import Invocation, create_invocation
from flatrank.pipeline.snakemake_adapter import SnakemakeAdapter
from flatrank.pipeline.snakemake_arguments import flatten_mapping, parse_config_arguments
from flatrank.storage.layout import ResultsDirectory
from flatrank.study.bundled import get_default_study_path
from flatrank.study.document import read_document
from flatrank.study.loading import read_study


def create_invocation_from_config(adapter: SnakemakeAdapter, config: dict[str, Any]) -> Invocation:
    """Paths in the study are relative to its config file, or else to the working directory."""
    if adapter.has_path_prefix:
        raise InputError("flatrank does not support `prefix`. Set `out` in its config instead.")
    path, section_keys = _find_study_section(adapter, config)
    typed_arguments = parse_config_arguments(adapter.get_config_arguments())
    # Snakemake reads YAML 1.1, in which 1e-3 is a string, so the file is parsed again. Only the
    # values of `config` that differ from Snakemake's reading of it are overrides.
    document = _get_section(read_document(path), section_keys) if path else {}
    file_values = flatten_mapping(
        _get_section(adapter.parse_config_file(path), section_keys) if path else {}
    )
    overrides = {}
    for key, value in flatten_mapping(config).items():
        if key not in file_values or repr(file_values[key]) != repr(value):
            overrides[key] = typed_arguments.get(".".join([*section_keys, key]), value)
    is_whole_file = not section_keys and "out" not in document
    output_directory = overrides.pop("out", document.pop("out", None))
    if path and is_whole_file and (adapter.is_standalone or document.keys() <= config.keys()):
        study = read_study(path, overrides)
    else:
        document = {key: value for key, value in document.items() if key in config}
        name = section_keys[-1] if section_keys else path.stem if path else adapter.module_name
        with contextlib.chdir(path.parent if path else "."):
            study = read_study({"name": name or None, **document}, overrides)
    # The rules of another workflow name the output files, so there the directory must not vary.
    origin = get_origin(study, path) if path and adapter.is_standalone else None
    directory = select_default_directory(study, origin)
    if output_directory:
        directory = ResultsDirectory(Path(str(output_directory)))
    return create_invocation(study, directory, shlex.join(["snakemake", *sys.argv[1:]]), origin)


def _find_study_section(
    adapter: SnakemakeAdapter, config: dict[str, Any]
) -> tuple[Path | None, tuple[str, ...]]:
    """Return the config file that holds the study, and the keys of its section in that file."""
    files = adapter.list_config_files()
    if adapter.is_standalone:
        if len(files) > 1:
            raise InputError("Give one study with --configfile.")
        return files[0] if files else get_default_study_path(), ()
    if "model" not in config and "models" not in config:
        raise InputError(
            "flatrank's config has no key 'model'. Give the module a study with `config: config`, "
            "or put `configfile:` before `include:`."
        )
    candidates = []
    for path in reversed(files):
        document = adapter.parse_config_file(path)
        sections = {(): document} | {(k,): v for k, v in document.items() if isinstance(v, dict)}
        for keys, section in sections.items():
            if all(section.get(key) == config.get(key) for key in ("model", "models")):
                shared_count = sum(config.get(key) == value for key, value in section.items())
                candidates.append((shared_count, path, keys))
    return max(candidates, key=lambda candidate: candidate[0])[1:] if candidates else (None, ())


def _get_section(document: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return dict(document[keys[0]] if keys else document)
