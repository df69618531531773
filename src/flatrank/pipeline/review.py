"""The checks that end a study. They run as a job, never on a login node."""

from dataclasses import replace

from flatrank.analysis.rounds import Round
from flatrank.backends.registry import get_backend
from flatrank.core.config import Study
from flatrank.simulation.engine_review import needs_engine_review
from flatrank.storage.checks import FinalChecks
from flatrank.storage.manifest import RunManifest
from flatrank.storage.records import Records
from flatrank.storage.temp_directories import create_temp_directory


def needs_final_review(study: Study) -> bool:
    return needs_engine_review(study) or _has_final_checks(study)


def _has_final_checks(study: Study) -> bool:
    capabilities = get_backend(study.backend).get_capabilities(study)
    return capabilities.reversible_kernel and not study.is_model_set


def run_final_checks(
    manifest: RunManifest, study: Study, records: Records, last_round: Round
) -> FinalChecks:
    """Check the program, and seek the cause of any failure. `study` has absolute references."""
    if not _has_final_checks(study):
        return FinalChecks()
    from flatrank.analysis.directory import assess_records  # slow to import
    from flatrank.simulation.cause import find_cause
    from flatrank.simulation.unranked import check_program

    with create_temp_directory() as temp_directory:
        checks = check_program(study, temp_directory)
    assessment = assess_records(replace(manifest, study=study, checks=checks), records, last_round)
    return replace(checks, cause=find_cause(assessment, manifest.available_count))
