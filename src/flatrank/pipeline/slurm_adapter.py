"""Corrections to snakemake-executor-plugin-slurm 2.8, which still submits and tracks the jobs."""

import os
import re
import shlex
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

# A job that Slurm has not listed for this long has ended and been forgotten.
_MISSING_TIMEOUT_SECONDS = 300
_MAX_ARRAY_SIZE = 250  # the plugin puts 150 bytes for each task into one argument of sbatch

StatusQuery = Callable[[str, Any], Awaitable[tuple[dict[str, str] | None, float | None]]]


def patch_slurm_executor(executor: Any) -> None:
    import snakemake_executor_plugin_slurm as plugin

    if not hasattr(executor, "is_patched_by_flatrank"):
        executor.is_patched_by_flatrank = True
        tracker = StatusTracker(executor.run_uuid, plugin.query_job_status)
        plugin.query_job_status = tracker.query_statuses
        _track_active_jobs(executor, tracker)
        _patch_array_submission(executor)


class StatusTracker:
    """Replaces the plugin's status query, which leaves these jobs waiting for ever or misreported.

    - All jobs, where sacct exists but Slurm has no accounting database.
    - A job in the state `CANCELLED by UID` or `PREEMPTED`.
    - The tasks of an array, which sacct's JobIdRaw does not name and which may be listed as ranges.
    - A job that Slurm no longer lists.
    """

    def __init__(self, job_name: str, run_query: StatusQuery) -> None:
        self._job_name, self._run_query = job_name, run_query
        self._listing_times: dict[str, float] = {}  # when Slurm last listed each active job

    def set_active_jobs(self, job_ids: list[str]) -> None:
        now = time.monotonic()
        self._listing_times = {each: self._listing_times.get(each, now) for each in job_ids}

    async def query_statuses(
        self, command: str, logger: Any
    ) -> tuple[dict[str, str] | None, float | None]:
        states, seconds = await self._run_query(command.replace("JobIdRaw", "JobID"), logger)
        if states is None and command.startswith("sacct"):
            arguments = ["--format=%i|%T", "--states=all", "--noheader", "--name", self._job_name]
            states, seconds = await self._run_query(shlex.join(["squeue", *arguments]), logger)
        if states is None:
            return None, None
        states, now = normalize_states(states), time.monotonic()
        for job_id, listing_time in self._listing_times.items():
            if job_id in states:
                self._listing_times[job_id] = now
            elif now - listing_time > _MISSING_TIMEOUT_SECONDS:
                states[job_id] = "UNKNOWN"  # Snakemake then decides by the job's output files
        return states, seconds


def normalize_states(states: Mapping[str, str]) -> dict[str, str]:
    """Return one entry for each job or array task, with a state that the plugin knows."""
    return {
        job_id: state.partition(" ")[0].replace("PREEMPTED", "CANCELLED")
        for job_ids, state in states.items()
        for job_id in _expand_job_ids(job_ids)
    }


def _expand_job_ids(text: str) -> Iterator[str]:
    """Expand an array's ranges of tasks, as in `12_[1-3,7%2]`."""
    if not (match := re.fullmatch(r"(\d+)_\[([\d,-]+)(%\d+)?\]", text)):
        yield text
        return
    for task_range in match[2].split(","):
        first, _, last = task_range.partition("-")
        yield from (f"{match[1]}_{task}" for task in range(int(first), int(last or first) + 1))


def _track_active_jobs(executor: Any, tracker: StatusTracker) -> None:
    check_active_jobs = executor.check_active_jobs
    os.environ["SLURM_BITSTR_LEN"] = "0"  # or else Slurm truncates long lists of tasks

    def track_and_check_jobs(active_jobs: list[Any]) -> Any:
        tracker.set_active_jobs([job.external_jobid for job in active_jobs])
        return check_active_jobs(active_jobs)

    executor.check_active_jobs = track_and_check_jobs


def _patch_array_submission(executor: Any) -> None:
    """Submit the selected jobs at once, as arrays in which each task runs only its own job.

    The plugin drops selected jobs while more are waiting, gives all tasks the first one's
    resources, and fails a task (deleting the first task's output) if the first has not finished.
    """
    run_jobs, format_command = executor.run_jobs, executor.format_job_exec
    array_commands: dict[Any, str] = {}

    def get_array_key(job: Any) -> str:
        return repr((job.rule.name, job.threads, sorted(map(str, job.resources.items()))))

    def submit_array(jobs: list[Any]) -> None:
        script = Path(executor.tmpdir, f"array-{uuid.uuid4().hex[:8]}.sh")
        cases = (f"{task}) {format_command(job)} ;;\n" for task, job in enumerate(jobs, 1))
        script.write_text(f"case $SLURM_ARRAY_TASK_ID in\n{''.join(cases)}esac\n")
        command = f"sh {os.path.relpath(script, executor.workflow.workdir_init)}"
        array_commands.update(dict.fromkeys(jobs, command))
        executor._submit_array_jobs(jobs)

    def submit_jobs(jobs: list[Any]) -> None:
        array_jobs = [
            job for job in jobs if not job.is_group() and executor.array_jobs & {"all", job.name}
        ]
        run_jobs(list(set(jobs) - set(array_jobs)))
        array_size = min(executor.max_array_size, _MAX_ARRAY_SIZE)
        for _, group in groupby(sorted(array_jobs, key=get_array_key), get_array_key):
            similar_jobs = list(group)
            for start in range(0, len(similar_jobs), array_size):
                if len(chunk := similar_jobs[start : start + array_size]) > 1:
                    submit_array(chunk)
                else:
                    array_commands.pop(chunk[0], None)  # it may be the retry of a task
                    executor._submit_job(chunk[0])

    executor.run_jobs = submit_jobs
    executor.format_job_exec = lambda job: array_commands.get(job) or format_command(job)
