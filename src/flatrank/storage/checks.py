"""The results of the checks that follow a study's simulations, as run.json stores them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Cause(StrEnum):
    """What is at fault in a study that did not pass."""

    MODEL = "model"
    SAMPLER = "sampler"


@dataclass(frozen=True)
class DataProbeResult:
    unused_names: Sequence[str] = ()  # simulated elements that the model never reads
    skipped_count: int = 0  # elements beyond the probe's budget
    is_complete: bool = True  # false after a crash or a timeout


@dataclass(frozen=True)
class CauseResult:
    """The outcome of the quick check that follows a full study."""

    cause: Cause | None
    simulation_count: int = 0
    flagged_names: Sequence[str] = ()


@dataclass(frozen=True)
class FinalChecks:
    """None stands for a check that does not apply, or has not run."""

    data_probe: DataProbeResult | None = None
    cause: CauseResult | None = None
    # The parameters whose prior in the program is not the simulator's.
    prior_differences: Sequence[str] | None = None


def serialize_checks(checks: FinalChecks) -> dict[str, Any]:
    stored: dict[str, Any] = {}
    if probe := checks.data_probe:
        stored["data_probe"] = {
            "unused": list(probe.unused_names),
            "skipped": probe.skipped_count,
            "complete": probe.is_complete,
        }
    if result := checks.cause:
        stored["cause"] = {
            "cause": result.cause,
            "simulations": result.simulation_count,
            "flagged": list(result.flagged_names),
        }
    if checks.prior_differences is not None:
        stored["prior_differences"] = list(checks.prior_differences)
    return stored


def deserialize_checks(stored: dict[str, Any]) -> FinalChecks:
    data_probe = cause = None
    if probe := stored.get("data_probe"):
        data_probe = DataProbeResult(probe["unused"], probe["skipped"], probe["complete"])
    if result := stored.get("cause"):
        cause_value = Cause(result["cause"]) if result["cause"] else None
        cause = CauseResult(cause_value, result["simulations"], result["flagged"])
    return FinalChecks(data_probe, cause, stored.get("prior_differences"))
