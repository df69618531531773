"""One invocation of the workflow. Creating one writes nothing, so that a dry run is harmless."""

import logging
import uuid
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from flatrank.core.config import Study
from flatrank.core.errors import InputError, RunError
from flatrank.core.files import read_json, write_json
from flatrank.pipeline.events import EventLog
from flatrank.pipeline.retry import select_retry_indices
from flatrank.pipeline.snapshot import StudyInputs, find_study_inputs, write_snapshot
from flatrank.pipeline.versions import describe_changes, select_version
from flatrank.storage.layout import RESULT_FILES, ResultsDirectory
from flatrank.storage.manifest import (
    RunManifest,
    deserialize_manifest,
    load_manifest,
    save_manifest,
    serialize_manifest,
)
from flatrank.study.serialization import deserialize_study, serialize_study

_logger = logging.getLogger("flatrank")


@dataclass(frozen=True)
class Invocation:
    path: Path  # its directory within the state directory, for plans and the event log
    inputs: StudyInputs
    manifest: RunManifest  # the version that it starts with; run.json has the current one
    is_finished: bool  # the results were complete and current when it started

    @property
    def directory(self) -> ResultsDirectory:
        return ResultsDirectory(self.path.parent.parent)

    def open_event_log(self) -> EventLog:
        return EventLog(self.path / "events.jsonl")

    def find_latest_plan(self) -> Path:
        """Return the plan whose batches are running. A round's review supersedes its plan."""
        names = [path.stem.split("-") for path in self.path.glob("*-*[0-9].json")]
        number, kind = max((int(number), kind) for kind, number in names)
        return self.path / f"{kind}-{number}.json"

    def save(self) -> None:
        stored = {
            "inputs": vars(self.inputs) | {"study": serialize_study(self.inputs.study)},
            "manifest": serialize_manifest(self.manifest),
            "is_finished": self.is_finished,
        }
        write_json(self.path / "invocation.json", stored)

    def prepare_directory(self) -> None:
        """Write the snapshot, and remove outdated results. The directory must be locked."""
        directory, manifest = self.directory, self.manifest
        batch_directory = directory.get_batch_directory(manifest.config_hash)
        previous = _load_previous_manifest(directory)
        if previous and previous.config_hash != manifest.config_hash:
            has_batches = any(batch_directory.glob("*.parquet"))
            _logger.info(
                "%s, since this changed: %s. The old batches stay until `flatrank clean`.",
                "Going back to earlier batches" if has_batches else "Starting afresh",
                describe_changes(previous, manifest, directory),
            )
        if not self.is_finished:
            directory.remove_results()
            save_manifest(manifest, directory)
        write_snapshot(directory, manifest, self.inputs.source_paths)
        for path in batch_directory.glob(".partial-*"):
            path.unlink(missing_ok=True)

    def has_final_summary(self) -> bool:
        """Return whether summary.json is that of this study, in the version that it ended with."""
        manifest = self.manifest
        if any(self.path.glob("plan-*.json")):  # it has run, and may have moved to another version
            manifest = load_manifest(self.directory)
        return _read_final_summary(self.directory, manifest) is not None


def create_invocation(
    study: Study, directory: ResultsDirectory, command: str, origin: str | None = None
) -> Invocation:
    directory.check_no_foreign_files()
    inputs = find_study_inputs(study)
    manifest = replace(select_version(inputs, directory), command=command, origin=origin)
    path = directory.state_directory / f"invocation-{uuid.uuid4().hex[:12]}"
    return Invocation(path, inputs, manifest, _check_finished(directory, manifest))


def load_invocation(path: Path) -> Invocation:
    try:
        stored = read_json(path / "invocation.json")
    except FileNotFoundError:
        raise RunError(f"This job's run has been superseded: {path} no longer exists.") from None
    inputs = StudyInputs(
        **stored["inputs"] | {"study": deserialize_study(stored["inputs"]["study"])}
    )
    return Invocation(path, inputs, deserialize_manifest(stored["manifest"]), stored["is_finished"])


def _load_previous_manifest(directory: ResultsDirectory) -> RunManifest | None:
    return load_manifest(directory) if directory.manifest_path.exists() else None


def _check_finished(directory: ResultsDirectory, manifest: RunManifest) -> bool:
    """Return whether `directory` holds the complete results of `manifest`, and log their reuse."""
    previous = _load_previous_manifest(directory)
    if previous and previous.is_imported:
        raise InputError(
            f"{directory.root} holds the results of `flatrank check`. Choose another --out."
        )
    if not (previous and previous.has_same_results_as(manifest)):
        return False
    summary = _read_final_summary(directory, manifest)
    if not summary or not all((directory.root / name).exists() for name in RESULT_FILES):
        return False
    from flatrank.pipeline.outcomes import log_unusable, scan_batches  # imports pyarrow

    batch_directory = directory.get_batch_directory(manifest.config_hash)
    outcomes = scan_batches(batch_directory, verify=True).outcomes
    run_count = summary["simulations"]["run"]
    is_complete = outcomes["simulation"].searchsorted(run_count) == run_count
    if not is_complete or len(select_retry_indices(manifest.study, batch_directory, outcomes)):
        return False
    _logger.info("Reusing the results in %s, since no input has changed.", directory.root)
    log_unusable(manifest.study, outcomes.select_rows(slice(run_count)))
    return True


def _read_final_summary(
    directory: ResultsDirectory, manifest: RunManifest
) -> dict[str, Any] | None:
    try:
        summary: dict[str, Any] = read_json(directory.summary_path)
    except (FileNotFoundError, ValueError):
        return None
    actual = summary["key"], summary["simulations"]["wanted"], summary["alpha"]
    expected = manifest.config_hash, manifest.study.simulations, manifest.study.alpha
    return summary if actual == expected and summary["ending"] != "running" else None
