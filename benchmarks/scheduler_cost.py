"""Measures the login node's CPU time per Slurm job, with mock scheduler commands.

This script plays the cluster: it completes each job at once, with a batch computed beforehand.
The time is that of Snakemake's process and its children, from the first plan to the submission
of the report. It includes the mock commands and the final plan, but no start-up.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import psutil
from timing import FLATRANK, ROOT, create_temp_directory, measure_command, write_cheap_study

from flatrank.storage.batches import read_records, write_batch

sys.path.append(str(ROOT / "tests"))
from mock_scheduler import MockJob, MockScheduler

SLOT_COUNT = 500
PILOT_COUNT = 2


@cache
def read_array_script(path: Path) -> list[str]:
    return path.read_text().splitlines()


def get_batch_index(job: MockJob) -> int | None:
    """Return the index of the job's one simulation, or None for the report."""
    command = job.command
    if job.task_index:
        command = read_array_script(job.working_directory / command.split()[1])[job.task_index]
    match = re.search(r"first=(\d+)", command)
    return int(match[1]) if match else None


def measure_cost(directory: Path, job_count: int, array_rule: str) -> float:
    """Return the CPU seconds per job."""
    study = write_cheap_study(directory, 2, PILOT_COUNT + job_count)
    command = [*FLATRANK, "run", study, "--out"]
    measure_command(*command, directory / "reference")
    measure_command(*command, directory / "out", "--simulations", PILOT_COUNT)
    records = read_records(next(directory.glob("reference/batches/*")))
    (batch_directory,) = directory.glob("out/batches/*")
    scheduler = MockScheduler(directory / "scheduler")
    command += [directory / "out", "--set", "batch_size=1", "--profile", "slurm", "--"]
    command += ["--jobs", str(SLOT_COUNT), "--slurm-array-jobs", array_rule]
    command += ["--slurm-init-seconds-before-status-checks", "1"]
    options = {"env": scheduler.get_environment(), "stderr": subprocess.DEVNULL}
    plan_pattern = "out/.flatrank/*/plan-0.json"
    earlier_plans = set(directory.glob(plan_pattern))
    process = subprocess.Popen(command, start_new_session=True, **options)
    start_seconds = None
    try:
        while process.poll() is None:
            time.sleep(0.02)
            if start_seconds is None and set(directory.glob(plan_pattern)) - earlier_plans:
                (snakemake,) = psutil.Process(process.pid).children()
                start_seconds = sum(snakemake.cpu_times()[:4])
            jobs = scheduler.read_new_jobs()
            for index in map(get_batch_index, jobs):
                if index is None:
                    return (sum(snakemake.cpu_times()[:4]) - start_seconds) / job_count
                batch = records.select_rows(slice(index, index + 1))
                write_batch(batch_directory / f"{index}-{index}.parquet", batch)
            if jobs:
                scheduler.set_states({job.job_id: "COMPLETED" for job in jobs})
    finally:
        os.killpg(process.pid, signal.SIGKILL)
    raise SystemExit(f"The run exited with status {process.returncode}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job_counts", nargs="*", type=int, default=[1000, 10_000])
    parser.add_argument("--no-arrays", action="store_true")
    arguments = parser.parse_args()
    costs = []
    for job_count in arguments.job_counts:
        with create_temp_directory() as name:
            array_rule = "none" if arguments.no_arrays else "simulate"
            costs.append(measure_cost(Path(name), job_count, array_rule))
        print(f"| {job_count:,} jobs | {1000 * costs[-1]:.1f} ms | {costs[-1] / costs[0]:.2f} |")


if __name__ == "__main__":
    main()
