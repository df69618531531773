"""Runs the workflow's plan and simulate jobs in this process, without Snakemake and the report."""

import os
from itertools import count
from unittest import mock

from flatrank.pipeline.invocation import create_invocation
from flatrank.pipeline.jobs import simulate_batch
from flatrank.pipeline.plan import Capacity, save_plan
from flatrank.pipeline.planner import create_next_plan
from flatrank.storage.batches import read_records
from flatrank.storage.layout import ResultsDirectory
from flatrank.study.loading import read_study


def run_jobs(study_path, overrides=None, after_round=lambda: None):
    """Run or resume a study in the directory `out` beside it, and return all of its records."""
    directory = ResultsDirectory(study_path.parent / "out")
    invocation = create_invocation(read_study(study_path, overrides), directory, "test")
    invocation.save()
    invocation.prepare_directory()
    for number in count():
        plan = create_next_plan(invocation, Capacity(1, False), number == 0, is_review=True)
        save_plan(plan, plan_path := invocation.path / f"plan-{number}.json")
        for bounds in plan.batches:
            with mock.patch.dict(os.environ):
                simulate_batch(invocation, plan.config_hash, plan_path, *bounds)
        if not plan.batches:
            return read_records(directory.get_batch_directory(plan.config_hash))
        after_round()
