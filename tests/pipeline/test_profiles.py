"""The cluster profiles, with mock scheduler commands. `make slurm` runs a real Slurm."""

import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
from job_support import run_jobs
from mock_scheduler import MockScheduler
from support import FLATRANK, ROOT, assess_study, read_ranks, write_study

from flatrank.study.document import read_document

FAST_POLLING = "--seconds-between-status-checks", "1", "--latency-wait", "1"
FAST_SLURM_POLLING = *FAST_POLLING, "--slurm-init-seconds-before-status-checks", "1"
PBS_SUCCESS = r"job_state = F\nExit_status = 0"


@pytest.fixture
def scheduler(tmp_path):
    return MockScheduler(tmp_path / "scheduler")


@contextmanager
def start_cluster_run(scheduler, profile, *arguments, **keys):
    """Start a study whose 2 pilot simulations are done, so that its first jobs are batches."""
    study = write_study(scheduler.directory.parent, **keys)
    run_jobs(study, {"simulations": 2})
    command = [*FLATRANK, "run", study, "--out", "out", "--profile", profile, "--", *arguments]
    options = {"cwd": study.parent, "env": scheduler.get_environment(), "start_new_session": True}
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for_jobs(scheduler, process, job_count):
    jobs, deadline = [], time.monotonic() + 600
    while len(jobs) < job_count:
        assert process.poll() is None and time.monotonic() < deadline, f"{len(jobs)} submitted"
        time.sleep(0.1)
        jobs += scheduler.read_new_jobs()
    return jobs


@pytest.mark.parametrize(
    ("profile", "array_rule", "sbatch_count"),
    [("slurm", "simulate", 2), ("slurm", "none", 500), ("generic", "none", 500)],
)
def test_all_slots_fill_before_any_job_ends(scheduler, profile, array_rule, sbatch_count):
    arguments = "--jobs", "500", "--slurm-array-jobs", array_rule, *FAST_SLURM_POLLING
    with start_cluster_run(
        scheduler, profile, *arguments, simulations=512, batch_size=1
    ) as process:
        jobs = wait_for_jobs(scheduler, process, 500)
        time.sleep(1)
        assert len(jobs) == 500 and not scheduler.read_new_jobs()
        assert len({job.job_id.partition("_")[0] for job in jobs}) == sbatch_count


@pytest.mark.parametrize("has_accounting", [True, False])
def test_array_tasks_are_retried_on_failure_and_cancelled_on_interrupt(scheduler, has_accounting):
    if not has_accounting:
        (scheduler.directory / "no-accounting").touch()
    keys = {"simulations": 7, "batch_size": 1}
    with start_cluster_run(scheduler, "slurm", *FAST_SLURM_POLLING, **keys) as process:
        jobs = wait_for_jobs(scheduler, process, 5)
        array_id = jobs[0].job_id.partition("_")[0]
        states = {"1": "RUNNING", "2": "OUT_OF_MEMORY", "3": "TIMEOUT", "[4-5]": "CANCELLED by 0"}
        scheduler.set_states({f"{array_id}_{tasks}": state for tasks, state in states.items()})
        retries = wait_for_jobs(scheduler, process, 4)
        first_memory, second_memory = (
            int(re.search(r"--mem (\d+)", " ".join(job.arguments))[1])
            for job in (jobs[0], retries[0])
        )
        assert second_memory == pytest.approx(2 * first_memory, abs=10)
        time.sleep(1)
        process.terminate()
        assert process.wait(120) == 130
    assert set(scheduler.list_cancelled_ids()) == {job.job_id for job in (jobs[0], *retries)}


def test_generic_job_that_vanishes_is_retried_with_its_gpus(scheduler, tmp_path):
    with start_cluster_run(scheduler, "generic", *FAST_POLLING, resources={"gpus": 2}) as process:
        (lost_job,) = wait_for_jobs(scheduler, process, 1)
        scheduler.set_states({lost_job.job_id: "qstat: Unknown Job Id"})
        for rule in "simulate", "report":
            (job,) = wait_for_jobs(scheduler, process, 1)
            assert rule in job.arguments[-1]
            assert job.arguments[-2].endswith("mb:ngpus=2" if rule == "simulate" else "mb")
            job.execute_command()
            scheduler.set_states({job.job_id: PBS_SUCCESS})
        assert process.wait(120) == 0
    expected = assess_study(simulations=30).records["rank"].ravel().tolist()
    assert read_ranks(tmp_path / "out")["rank"].tolist() == expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("job_state = R", "running"),
        ("qstat: cannot connect to server", "running"),
        (PBS_SUCCESS, "success"),
        (r"job_state = F\nExit_status = -29", "failed"),  # the time limit
        ("job_state = F", "failed"),  # deleted while queued
    ],
)
def test_generic_status_command_reads_qstat(scheduler, output, expected):
    profile = read_document(ROOT / "workflow/profiles/generic/config.yaml")
    scheduler.set_states({"7.server": output})
    command = f"{profile['cluster-generic-status-cmd']} '7.server'"
    printed = subprocess.check_output(command, shell=True, env=scheduler.get_environment())
    assert printed.decode() == f"{expected}\n"
