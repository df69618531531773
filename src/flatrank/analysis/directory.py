"""Assessment of the simulations that a results directory holds so far."""

from flatrank.analysis.factory import create_assessment
from flatrank.analysis.rounds import Round, find_current_round
from flatrank.analysis.selection import TOO_FEW_DRAWS_REASON, StopReason
from flatrank.analysis.verdict import Assessment
from flatrank.core.errors import InputError
from flatrank.storage.batches import read_records
from flatrank.storage.layout import ResultsDirectory
from flatrank.storage.manifest import RunManifest
from flatrank.storage.records import Records


def assess_directory(directory: ResultsDirectory, manifest: RunManifest) -> Assessment:
    records = read_records(directory.get_batch_directory(manifest.config_hash))
    return assess_stored_records(manifest, records)


def assess_stored_records(manifest: RunManifest, records: Records) -> Assessment:
    if manifest.is_imported:
        return Assessment(manifest.study, records, StopReason.FINISHED)
    return assess_records(manifest, records, find_current_round(manifest, records))


def assess_records(manifest: RunManifest, records: Records, current_round: Round) -> Assessment:
    """Assess the simulations up to the end of `current_round`, and ignore any later ones.

    Raise `InputError` if the study has ended and every fit returned too few draws.
    """
    reasons = records["reason"]
    is_given_up = current_round.stop_reason is StopReason.GAVE_UP
    if is_given_up and all(reason.startswith(TOO_FEW_DRAWS_REASON) for reason in reasons):
        raise InputError(reasons[0])
    row_count = int(records["simulation"].searchsorted(current_round.end_index))
    records = records.select_rows(slice(row_count))
    return create_assessment(manifest.study, records, current_round.stop_reason, manifest.checks)
