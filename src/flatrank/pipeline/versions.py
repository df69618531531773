"""Versions of a study. Each has its own config hash, snapshot and batches."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from flatrank.backends.registry import list_backend_sources
from flatrank.core.config import Study
from flatrank.core.errors import format_truncated_list
from flatrank.core.files import read_json, write_json
from flatrank.pipeline.retry import load_limits
from flatrank.pipeline.snapshot import StudyInputs, get_tool_versions, write_snapshot
from flatrank.storage.dependencies import load_dependencies
from flatrank.storage.layout import ResultsDirectory
from flatrank.storage.manifest import RunManifest, save_manifest
from flatrank.study.serialization import compute_config_hash, get_canonical_settings

_MAX_REVISION_COUNT = 1000  # revisions beyond this number are not searched for reuse


def select_version(inputs: StudyInputs, directory: ResultsDirectory) -> RunManifest:
    """Return the version to run: that of `inputs`, or the one that an earlier run moved it to."""
    static_hash = _compute_static_hash(inputs)
    for path in directory.root.glob("inputs/*/move.json") if inputs.study.fallback else ():
        if (move := read_json(path))["from"] == static_hash:
            moved_inputs = replace(inputs, study=replace(inputs.study, **move["changes"]))
            return replace(_create_manifest(moved_inputs, directory), notes=(move["note"],))
    return _create_manifest(inputs, directory)


def move_to_version(
    inputs: StudyInputs,
    directory: ResultsDirectory,
    manifest: RunManifest,
    changes: dict[str, Any],
    note: str,
) -> RunManifest:
    """Continue with the version that has `changes`, now and in later invocations."""
    moved = _create_manifest(replace(inputs, study=replace(inputs.study, **changes)), directory)
    moved = replace(moved, command=manifest.command, origin=manifest.origin, notes=(note,))
    snapshot = directory.get_snapshot_directory(manifest.config_hash)
    write_snapshot(directory, moved, {name: str(snapshot / name) for name in inputs.source_paths})
    move = {"from": _compute_static_hash(inputs), "changes": changes, "note": note}
    write_json(directory.get_snapshot_directory(moved.config_hash) / "move.json", move)
    save_manifest(moved, directory)
    return moved


def describe_changes(old: RunManifest, new: RunManifest, directory: ResultsDirectory) -> str:
    """Name the differences that gave `new` another hash than `old`."""
    if old.format != new.format:
        return "flatrank's format of results"
    settings = get_canonical_settings(old.study), get_canonical_settings(new.study)
    changes = [f"`{key}`" for key in _list_different_keys(*settings)]
    file_names = _list_different_keys(old.file_hashes, new.file_hashes)
    changes += [name.removeprefix("files/") for name in file_names]
    old_versions = {name: old.versions.get(name) for name in new.versions}
    changes += [f"the version of {k}" for k in _list_different_keys(old_versions, new.versions)]
    changes = changes or _list_runtime_changes(new.study, directory, old.config_hash)
    return format_truncated_list(changes) or "the way that flatrank makes records"


def _create_manifest(inputs: StudyInputs, directory: ResultsDirectory) -> RunManifest:
    return RunManifest(
        _select_revision(inputs, directory),
        inputs.study,
        inputs.file_hashes,
        get_tool_versions() | _get_hashed_versions(inputs),
        available_count=inputs.available_count,
    )


def _select_revision(inputs: StudyInputs, directory: ResultsDirectory) -> str:
    """Return the hash of batches that are still valid, or else a hash that has no batches.

    What workers load is known only after they have run, so it cannot be hashed in advance. Each
    state of it gets a revision number instead, which is hashed with the static hash.
    """
    static_hash = _compute_static_hash(inputs)

    def get_revision_hash(number: int) -> str:
        digest = hashlib.sha256(f"{static_hash} {number}".encode()).hexdigest()
        return digest[: len(static_hash)] if number else static_hash

    used_hashes = {path.name for path in directory.root.glob("batches/*")}
    for config_hash in map(get_revision_hash, range(_MAX_REVISION_COUNT)):
        if config_hash in used_hashes and not _list_runtime_changes(
            inputs.study, directory, config_hash
        ):
            return config_hash
    return next(each for each in map(get_revision_hash, count()) if each not in used_hashes)


def _list_runtime_changes(study: Study, directory: ResultsDirectory, config_hash: str) -> list[str]:
    """Name what invalidates the batches of `config_hash`, apart from what is hashed."""
    batch_directory = directory.get_batch_directory(config_hash)
    changes = load_dependencies(batch_directory).list_changes()
    if study.protocol.max_extensions < load_limits(batch_directory, study)["max_extensions"]:
        changes.append("`protocol.max_extensions`")
    return changes


def _compute_static_hash(inputs: StudyInputs) -> str:
    return compute_config_hash(inputs.study, inputs.file_hashes, _get_hashed_versions(inputs))


def _get_hashed_versions(inputs: StudyInputs) -> dict[str, str]:
    versions = dict(inputs.library_versions)
    for backend, _ in list_backend_sources(inputs.study):
        versions |= backend.get_versions()
    return versions


def _list_different_keys(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [key for key in {**old, **new} if old.get(key) != new.get(key)]
