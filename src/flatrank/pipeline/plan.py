"""The batches that a round still needs, and what each will ask of a scheduler."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path

from flatrank.core.config import Study
from flatrank.core.files import read_json, write_json

# Seconds a job. A scheduler wants minutes; a workstation loses less to an interruption.
_WORKSTATION_JOB, _CLUSTER_JOBS = 30, (120, 1200)
_MOST_VALUES_A_BATCH = 2_000_000
_TRIAL, _MANY_WAVES = 2, 8


@dataclass(frozen=True)
class Pace:
    """What the simulations so far have cost."""

    seconds: float
    startup_seconds: float
    memory_mb: int
    quantities: int
    simulations: int


@dataclass(frozen=True)
class Plan:
    batches: list[tuple[int, int]] = field(default_factory=list)  # first and last; none at the end
    done: int = 0
    expected: int = 0
    minutes: int = 60
    memory_mb: int = 2000

    def save(self, path: Path) -> None:
        write_json(path, asdict(self))

    @staticmethod
    def load(path: Path) -> "Plan":
        return Plan(**read_json(path))


def plan_round(
    study: Study, missing: list[int], done: int, pace: Pace | None, slots: int, cluster: bool
) -> Plan:
    stated = study.resources.minutes_per_fit
    seconds = 60 * stated if stated else pace.seconds if pace else None
    size = study.batch_size or len(missing)
    if not study.batch_size and pace and seconds is not None:
        size = _batch_size(len(missing), seconds, pace, slots, cluster)
    startup = pace.startup_seconds if pace else 0
    # Fits vary, and a job that overruns is lost, so ask for three times the estimate.
    minutes = 10 + 3 * (startup + size * seconds) / 60 if seconds is not None else Plan.minutes
    memory = max(1000, 2 * pace.memory_mb) if pace else Plan.memory_mb
    batches = _ranges(missing, size)
    # The trial is a rough guide, so a long study is planned again after its first wave.
    is_rough = pace and pace.simulations <= _TRIAL and not (study.batch_size or stated)
    return Plan(
        batches[:slots] if is_rough and len(batches) > _MANY_WAVES * slots else batches,
        done,
        max(done + len(missing), study.simulations),
        math.ceil(minutes),
        study.resources.memory_mb or memory,
    )


def _batch_size(count: int, seconds: float, pace: Pace, slots: int, cluster: bool) -> int:
    total, (shortest, longest) = count * seconds, _CLUSTER_JOBS
    if cluster:
        jobs = math.ceil(total / min(max(total / slots, shortest), longest))
    else:
        # Whole waves, so that the cores finish together.
        duration = max(_WORKSTATION_JOB, 30 * pace.startup_seconds)
        jobs = slots * math.ceil(total / duration / slots)
        jobs = min(jobs, max(1, int(total / max(pace.startup_seconds, 0.1))))
    size = math.ceil(count / max(jobs, 1))
    return max(1, min(size, _MOST_VALUES_A_BATCH // (pace.quantities + 100)))


def _ranges(indices: list[int], size: int) -> list[tuple[int, int]]:
    ranges: list[tuple[int, int]] = []
    for index in indices:
        if ranges and index == ranges[-1][1] + 1 and index - ranges[-1][0] < size:
            ranges[-1] = ranges[-1][0], index
        else:
            ranges.append((index, index))
    return ranges
