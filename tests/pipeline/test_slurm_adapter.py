import asyncio

from flatrank.pipeline import slurm_adapter
from flatrank.pipeline.slurm_adapter import StatusTracker, normalize_states


def test_states_are_given_for_each_task_in_the_plugins_terms():
    states = {"7": "CANCELLED by 1000", "8_[1-2,5%3]": "PENDING", "8_3": "PREEMPTED"}
    expected = {"7": "CANCELLED", "8_3": "CANCELLED"}
    assert normalize_states(states) == expected | dict.fromkeys(["8_1", "8_2", "8_5"], "PENDING")


def test_missing_job_ends_only_after_the_timeout_and_a_successful_query(monkeypatch):
    listed_states = {"1": "RUNNING"}

    async def run_query(command, logger):
        assert "JobIdRaw" not in command
        return listed_states, 0.0

    def query_states():
        return asyncio.run(tracker.query_statuses("sacct --format=JobIdRaw,State", None))[0]

    tracker = StatusTracker("name", run_query)
    tracker.set_active_jobs(["1", "2"])
    assert query_states() == {"1": "RUNNING"}
    monkeypatch.setattr(slurm_adapter, "_MISSING_TIMEOUT_SECONDS", 0)
    assert query_states() == {"1": "RUNNING", "2": "UNKNOWN"}
    listed_states = None
    assert query_states() is None
