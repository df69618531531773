"""Rounds: ranges of simulation indices that depend only on the outcomes of earlier rounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from flatrank.analysis.selection import StopReason, get_exclusion_mask
from flatrank.backends.registry import get_backend
from flatrank.core.config import Study
from flatrank.core.types import Status
from flatrank.storage.manifest import RunManifest
from flatrank.storage.records import Records

MIN_COUNT_TO_GIVE_UP = 16
MIN_TIMEOUTS_TO_GIVE_UP = 2  # if no simulation has ended otherwise
FIRST_INTERIM_COUNT = 24  # simulations at the first interim analysis of `stop_early`
MIN_USABLE_FRACTION = 0.05


@dataclass(frozen=True)
class Round:
    """Simulations 0 to `end_index - 1` are the whole study, or must run before the next round."""

    end_index: int
    stop_reason: StopReason


def get_pilot_count(study: Study) -> int:
    """Return the number of simulations that must end before the others start."""
    protocol = study.protocol
    is_extensible = protocol.max_extensions and not (protocol.independent or protocol.is_quick)
    if not is_extensible or protocol.extension == "restart" or study.is_model_set:
        return 0
    return get_backend(study.backend).get_capabilities(study).length_pilot_count


def find_current_round(manifest: RunManifest, records: Records) -> Round:
    """Return the first round that `records`, sorted by index and distinct, do not complete.

    Only the columns `simulation` and `status` are read, unless the study has `stop_early`.
    """

    def is_rejected(count: int) -> bool:
        from flatrank.analysis.factory import create_assessment  # slow to import

        first_records = records.select_rows(slice(count))
        return (
            create_assessment(manifest.study, first_records, StopReason.RUNNING).verdict == "fail"
        )

    contiguous_count = int((records["simulation"] == np.arange(len(records))).sum())
    current = Round(0, StopReason.RUNNING)
    while current.stop_reason is StopReason.RUNNING and current.end_index <= contiguous_count:
        current = _plan_next_round(manifest, records["status"][: current.end_index], is_rejected)
    return current


def _plan_next_round(
    manifest: RunManifest, statuses: np.ndarray, is_rejected: Callable[[int], bool]
) -> Round:
    study, run_count = manifest.study, len(statuses)
    usable_count = int((statuses == Status.OK).sum())
    excluded_count = int(get_exclusion_mask(study, statuses).sum())
    missing_count = study.simulations - usable_count
    max_count = manifest.available_count or (
        MIN_COUNT_TO_GIVE_UP + int(study.simulations / MIN_USABLE_FRACTION)
    )
    if missing_count <= 0:
        return Round(run_count, StopReason.FINISHED)
    if study.stop_early and run_count >= FIRST_INTERIM_COUNT and is_rejected(run_count):
        return Round(run_count, StopReason.STOPPED_EARLY)
    is_mostly_excluded = 2 * excluded_count > run_count
    is_unusable = is_mostly_excluded and run_count >= MIN_COUNT_TO_GIVE_UP
    # A timeout is the costliest failure. Format 1 has no such rule, and its rounds must not change.
    has_only_timeouts = manifest.format > 1 and set(statuses[:MIN_COUNT_TO_GIVE_UP]) == {
        Status.TIMED_OUT
    }
    is_hanging = has_only_timeouts and run_count >= MIN_TIMEOUTS_TO_GIVE_UP
    if run_count >= max_count or is_unusable or is_hanging:
        return Round(run_count, StopReason.GAVE_UP)
    pilot_count = get_pilot_count(study)
    if not run_count:
        first_count = pilot_count or get_backend(study.backend).get_capabilities(study).pilot_count
        end_index = min(first_count, missing_count)
    elif has_only_timeouts:
        end_index = MIN_TIMEOUTS_TO_GIVE_UP
    elif excluded_count == run_count:
        end_index = MIN_COUNT_TO_GIVE_UP
    else:
        usable_fraction = 1.0
        if run_count >= min(study.simulations, 100):
            usable_fraction = max(usable_count / run_count, MIN_USABLE_FRACTION)
        end_index = run_count + math.ceil(missing_count / usable_fraction)
        if study.stop_early:
            end_index = min(end_index, max(FIRST_INTERIM_COUNT, 2 * run_count))
        if is_mostly_excluded and manifest.format > 1:
            end_index = min(end_index, MIN_COUNT_TO_GIVE_UP)
    if run_count < pilot_count:  # later simulations depend on the whole pilot
        end_index = min(end_index, pilot_count)
    return Round(min(end_index, max_count), StopReason.RUNNING)
