"""After a full study that did not pass, tells a wrong model from a failing sampler."""

import math
from contextlib import suppress
from dataclasses import replace

from scipy.special import ndtri

from flatrank.analysis.selection import MAX_UNUSABLE_FRACTION
from flatrank.analysis.verdict import Assessment
from flatrank.backends.registry import get_backend
from flatrank.core.config import ProtocolConfig, Study
from flatrank.core.errors import InputError
from flatrank.core.processes import call_in_child_process
from flatrank.core.types import Status
from flatrank.simulation.in_process import run_study_in_process
from flatrank.storage.checks import Cause, CauseResult
from flatrank.study.presets import expand_preset

MIN_SIMULATION_COUNT, MAX_SIMULATION_COUNT = 256, 4096
TIMEOUT_SECONDS = 600
# Full fits find an error 4 times in 5 at about this z score, after the correction for multiple
# tests. The quick check needs up to 3 times their simulations, and gets twice that.
_DETECTABLE_Z = 4.5
_SIMULATION_FACTOR = 6
_SAMPLER_STATUSES = (Status.LOW_ESS, Status.CHAINS_DISAGREE, Status.FIT_FAILED, Status.TIMED_OUT)


def find_cause(assessment: Assessment, available_count: int | None) -> CauseResult | None:
    """Run the quick check on the study of `assessment`. Return None if it does not apply."""
    study = assessment.study
    capabilities = get_backend(study.backend).get_capabilities(study)
    if (
        assessment.verdict == "pass"
        or study.protocol.is_quick
        or not capabilities.reversible_kernel
    ):
        return None
    statuses = assessment.records["status"]
    failed_fit_count = sum(status in _SAMPLER_STATUSES for status in statuses)
    if assessment.verdict == "fail":
        required_count = _estimate_required_count(assessment)
    elif failed_fit_count > MAX_UNUSABLE_FRACTION * len(statuses):
        required_count = MIN_SIMULATION_COUNT
    else:  # the sampler is not in question
        return CauseResult(Cause.MODEL) if assessment.unused_data_names else None
    count = min(max(required_count, MIN_SIMULATION_COUNT), available_count or MAX_SIMULATION_COUNT)
    quick_study = _create_quick_study(study, min(count, MAX_SIMULATION_COUNT))

    def run_quick_check() -> CauseResult:
        quick = run_study_in_process(quick_study, available_count, assessment.checks)
        cause = None
        if quick.verdict == "fail" or quick.unused_data_names:
            cause = Cause.MODEL
        elif quick.verdict == "pass" and quick.used_count >= required_count:
            cause = Cause.SAMPLER
        return CauseResult(cause, quick.used_count, quick.flagged_names)

    try:
        with suppress(TimeoutError, ChildProcessError):
            return call_in_child_process(run_quick_check, TIMEOUT_SECONDS)
    except InputError:  # the truth does not cover the parameters
        return None
    return CauseResult(None)


def _estimate_required_count(assessment: Assessment) -> int:
    """Return the number of quick simulations that would reveal the error that full fits found."""
    z_score = -ndtri(max(min(finding.p_value for finding in assessment.findings), 1e-300) / 2)
    fraction = min((_DETECTABLE_Z / z_score) ** 2, 1)
    return math.ceil(_SIMULATION_FACTOR * fraction * assessment.used_count)


def _create_quick_study(study: Study, simulation_count: int) -> Study:
    study = replace(
        study,
        protocol=ProtocolConfig(name="quick", timeout=study.protocol.timeout),
        sampler=study.sampler if study.sampler["method"] == "nuts" else {},
        simulations=simulation_count,
        stop_early=True,
    )
    study = expand_preset(study, ["timeout"], ())
    return replace(study, sampler=get_backend(study.backend).resolve_settings(study))
