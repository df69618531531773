"""Runs a whole study on one core, with no workflow and no stored files."""

from dataclasses import replace

from flatrank.analysis.directory import assess_records
from flatrank.analysis.rounds import find_current_round
from flatrank.analysis.selection import StopReason
from flatrank.analysis.verdict import Assessment
from flatrank.core.config import Study
from flatrank.simulation.pilot import summarize_pilot
from flatrank.simulation.unranked import check_program, tune_quick_check
from flatrank.simulation.worker import run_batch
from flatrank.storage.checks import FinalChecks
from flatrank.storage.manifest import RunManifest
from flatrank.storage.records import Records, combine_records
from flatrank.storage.temp_directories import create_temp_directory


def run_study_in_process(
    study: Study, available_count: int | None = None, checks: FinalChecks | None = None
) -> Assessment:
    """Run `study` on its own backend: the engine is not reviewed, and no cause is sought.

    `available_count` limits the simulations. The program is checked unless `checks` is given.
    """
    manifest, parts = RunManifest("", study, available_count=available_count), list[Records]()
    with create_temp_directory() as temp_directory:
        tuning = tune_quick_check(study, temp_directory) if study.protocol.is_quick else None
        while True:
            records = combine_records(parts)
            current_round = find_current_round(manifest, records)
            if current_round.stop_reason is not StopReason.RUNNING:
                break
            indices = range(len(parts), current_round.end_index)
            parts += run_batch(study, indices, tuning or summarize_pilot(study, records))
        checks = checks or check_program(study, temp_directory)
    return assess_records(replace(manifest, checks=checks), records, current_round)
