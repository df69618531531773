"""Decides from the stored batches whether a study continues, and with which batches."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from flatrank.analysis.rounds import FIRST_INTERIM_COUNT, Round, find_current_round, get_pilot_count
from flatrank.analysis.selection import StopReason
from flatrank.backends.registry import get_backend, list_backend_sources
from flatrank.core.errors import InputError, RunError, format_truncated_list
from flatrank.core.files import write_json
from flatrank.core.types import Status
from flatrank.pipeline.forecast import log_forecast
from flatrank.pipeline.invocation import Invocation
from flatrank.pipeline.outcomes import (
    BatchScan,
    count_unusable,
    log_unusable,
    remove_simulations,
    scan_batches,
)
from flatrank.pipeline.plan import BatchPlan, Capacity, plan_batches
from flatrank.pipeline.retry import save_limits, select_retry_indices
from flatrank.pipeline.review import needs_final_review, run_final_checks
from flatrank.pipeline.versions import move_to_version
from flatrank.simulation.engine_review import needs_engine_review, review_engine
from flatrank.simulation.pilot import summarize_pilot
from flatrank.storage.batches import read_records
from flatrank.storage.dependencies import load_dependencies
from flatrank.storage.manifest import RunManifest, load_manifest, save_manifest
from flatrank.storage.records import Records
from flatrank.storage.temp_directories import create_temp_directory
from flatrank.study.imports import get_library_version

_logger = logging.getLogger("flatrank")


def create_next_plan(
    invocation: Invocation, capacity: Capacity, is_first: bool, is_review: bool
) -> BatchPlan:
    """Plan the next scheduling round of the version in run.json.

    `is_first` verifies the stored batches and removes the failures to retry. Only with `is_review`
    may this run the tests or compile, since other plans are made on a cluster's login node.
    """
    directory = invocation.directory
    manifest = load_manifest(directory)
    study = manifest.get_snapshot_study(directory)
    batch_directory = directory.get_batch_directory(manifest.config_hash)
    scan = _scan_and_set_aside(batch_directory, verify=is_first)
    if is_first:
        scan = _prepare_resumption(invocation, manifest, scan)
    records = outcomes = scan.outcomes
    _check_dependencies(batch_directory)
    if study.stop_early and len(outcomes) >= FIRST_INTERIM_COUNT and not is_review:
        return BatchPlan(manifest.config_hash, needs_review=True)
    if is_review:
        records = read_records(batch_directory)
    current_round = find_current_round(manifest, records)
    has_ended = current_round.stop_reason is not StopReason.RUNNING
    pilot_path = directory.get_pilot_path(manifest.config_hash)
    needs_tuning = study.protocol.is_quick and not has_ended and not pilot_path.exists()
    if not is_review and (needs_tuning or (has_ended and needs_final_review(study))):
        return BatchPlan(manifest.config_hash, needs_review=True)
    if needs_engine_review(study):
        with create_temp_directory() as temp_directory:
            review = review_engine(study, records, current_round, temp_directory)
        if review:
            _logger.info("%s", review.note)
            if review.changes:
                move_to_version(invocation.inputs, directory, manifest, review.changes, review.note)
                return create_next_plan(invocation, capacity, is_first=True, is_review=is_review)
            manifest = replace(manifest, notes=(review.note,))
    if needs_tuning:
        from flatrank.simulation.unranked import tune_quick_check  # imports the simulators

        with create_temp_directory() as temp_directory:
            write_json(pilot_path, tune_quick_check(study, temp_directory))
    if has_ended:
        manifest = replace(
            manifest, checks=run_final_checks(manifest, study, records, current_round)
        )
        _conclude_study(invocation, manifest, outcomes.select_rows(slice(current_round.end_index)))
        return BatchPlan(manifest.config_hash)
    return _plan_round(invocation, manifest, scan, current_round, capacity)


def _scan_and_set_aside(batch_directory: Path, verify: bool) -> BatchScan:
    scan = scan_batches(batch_directory, verify)
    for file in scan.damaged_files:
        file.replace(file.with_suffix(".damaged"))
        _logger.warning("Batch %s is truncated or damaged, and will run again.", file.name)
    return scan


def _prepare_resumption(
    invocation: Invocation, manifest: RunManifest, scan: BatchScan
) -> BatchScan:
    batch_directory = invocation.directory.get_batch_directory(manifest.config_hash)
    indices = select_retry_indices(manifest.study, batch_directory, scan.outcomes)
    if len(indices):
        _logger.info("Retrying %s failed simulations.", f"{len(indices):,}")
        remove_simulations(batch_directory, indices)
        scan = scan_batches(batch_directory, verify=False)
    if len(scan.outcomes):
        _logger.info("Reusing %s simulations from an earlier run.", f"{len(scan.outcomes):,}")
    if not (scan.outcomes["status"] == Status.OK).any():  # nothing depends on the pilot yet
        invocation.directory.get_pilot_path(manifest.config_hash).unlink(missing_ok=True)
    save_limits(batch_directory, manifest.study)
    return scan


def _check_dependencies(batch_directory: Path) -> None:
    if conflicts := load_dependencies(batch_directory).list_conflicts():
        raise RunError(
            f"The simulations are not comparable, since this changed while the study ran: "
            f"{format_truncated_list(conflicts)}. Run the same command to start afresh."
        )


def _conclude_study(invocation: Invocation, manifest: RunManifest, outcomes: Records) -> None:
    if set(outcomes["status"]) <= {Status.SIMULATOR_FAILED, Status.DATA_REJECTED}:
        raise InputError(
            f"All {len(outcomes)} simulations have status simulator_failed or data_rejected. "
            f"First error: {outcomes['reason'][0]}"
        )
    log_unusable(manifest.study, outcomes)
    batch_directory = invocation.directory.get_batch_directory(manifest.config_hash)
    names = load_dependencies(batch_directory).list_libraries()
    versions = {name: get_library_version(name) for name in names if not name.startswith("_")}
    versions = {name: version for name, version in versions.items() if version != "unknown"}
    save_manifest(replace(manifest, versions=versions | manifest.versions), invocation.directory)


def _plan_round(
    invocation: Invocation,
    manifest: RunManifest,
    scan: BatchScan,
    current_round: Round,
    capacity: Capacity,
) -> BatchPlan:
    study, outcomes = manifest.get_snapshot_study(invocation.directory), scan.outcomes
    # The summary is written once, so that all later simulations and their replays agree.
    pilot_path = invocation.directory.get_pilot_path(manifest.config_hash)
    if current_round.end_index > get_pilot_count(study) and not pilot_path.exists():
        write_json(pilot_path, summarize_pilot(study, outcomes))
    # Simulations that are retried or were damaged can lie in several rounds. They run together.
    end_index = current_round.end_index
    if pilot_path.exists():
        end_index = max(end_index, min(outcomes["simulation"].max(initial=0), study.simulations))
    missing_indices = np.setdiff1d(np.arange(end_index), outcomes["simulation"]).tolist()
    capabilities = get_backend(study.backend).get_capabilities(study)
    plan = plan_batches(study, missing_indices, scan.cost, capacity, capabilities)
    if scan.cost and end_index > get_pilot_count(study):
        # A cluster's batches have a minimum duration, so a short study leaves slots empty.
        batch_count = len(plan.batches) if capacity.is_cluster else capacity.slot_count
        log_forecast(invocation, study, scan.cost, min(batch_count, capacity.slot_count))
    invocation.open_event_log().write_event(
        "stage",
        name="simulate",
        completed_count=int(end_index) - len(missing_indices),
        expected_count=max(int(end_index), study.simulations),
        unusable_counts=count_unusable(outcomes),
    )
    sources = list_backend_sources(study)
    is_prepared = all(backend.is_prepared(source, study) for backend, source in sources)
    return replace(plan, config_hash=manifest.config_hash, needs_compilation=not is_prepared)
