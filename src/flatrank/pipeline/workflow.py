"""The paths, input functions and resource requests of the Snakefile's rules.

The functions hold no state: they depend only on their arguments and on the plan files.
"""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import unquote

from flatrank.core.errors import InputError, RunError, describe_error
from flatrank.core.files import read_json
from flatrank.pipeline.events import ERROR_PREFIX, forward_logging
from flatrank.pipeline.fork_server import start_fork_server
from flatrank.pipeline.invocation import Invocation, load_invocation
from flatrank.pipeline.job_client import SERVER_VARIABLE
from flatrank.pipeline.messages import format_verdict
from flatrank.pipeline.plan import BatchPlan, load_plan
from flatrank.pipeline.progress import enable_console_logging
from flatrank.pipeline.snakemake_adapter import SnakemakeAdapter
from flatrank.pipeline.snakemake_arguments import (
    LAUNCHED_KEY,
    get_invocation_environment,
    get_invocation_variable,
)
from flatrank.pipeline.supervision import supervise_invocation
from flatrank.study.bundled import get_project_root

# Snakemake parses a module again for each of its `use rule` statements.
_pipelines: dict[tuple[int, str], "Pipeline"] = {}


class Pipeline:
    def __init__(self, adapter: SnakemakeAdapter, invocation: Invocation) -> None:
        self._adapter, self._invocation = adapter, invocation
        self._study = invocation.manifest.study
        self.results_directory = str(invocation.directory.root)
        self.invocation_directory = str(invocation.path)
        self.is_model_set = self._study.is_model_set
        self.thread_count = self._study.resources.threads
        self.gpu_resources = {"gpu": gpus} if (gpus := self._study.resources.gpus) else {}

    def get_command(self, job_name: str) -> list[str]:
        """Return the start of a job's command line. Its log and its own arguments follow."""
        script = get_project_root() / "scripts" / "run_job.py"
        return [sys.executable, "-P", str(script), job_name, self.invocation_directory]

    def get_capacity(self, wildcards: Any) -> list[str]:
        executor_kind = "cluster" if self._adapter.is_cluster else "workstation"
        return [str(self._adapter.count_slots(self.thread_count)), executor_kind]

    def list_previous_batches(self, wildcards: Any) -> list[str]:
        """Return the batches that must exist before plan number `wildcards.round` is made."""
        if wildcards.round == "0":
            return []
        plan = load_plan(self._invocation.path / f"plan-{int(wildcards.round) - 1}.json")
        if plan.needs_review:
            plan = load_plan(self._invocation.path / f"review-{int(wildcards.round) - 1}.json")
        directory = self._invocation.directory
        return [str(directory.get_batch_path(plan.config_hash, *each)) for each in plan.batches]

    def get_final_plan(self, plan_checkpoint: Any, review_checkpoint: Any) -> list[str]:
        """Request one plan after another, until one has no batches."""
        round_number = 0
        while not (self._invocation.is_finished or self._adapter.is_job_process):
            path = plan_checkpoint.get(round=round_number).output[0]
            if load_plan(Path(path)).needs_review:
                path = review_checkpoint.get(round=round_number).output[0]
            if not load_plan(Path(path)).batches:
                return [path]
            round_number += 1
        return []

    def get_plan_path(self, wildcards: Any) -> str:
        return str(self._invocation.find_latest_plan())

    def list_compile_markers(self, wildcards: Any) -> list[str]:
        marker = f"{self.invocation_directory}/compiled-{wildcards.config_hash}"
        return [marker] if self._load_latest_plan().needs_compilation else []

    def get_batch_memory(self, wildcards: Any, attempt: int) -> int:
        return self._load_latest_plan().memory_mb * 2 ** (attempt - 1)

    def get_batch_runtime(self, wildcards: Any, attempt: int) -> int:
        # A retry has time for one fit that runs until `protocol.timeout`.
        timeout_minutes = math.ceil(self._study.protocol.timeout / 60) * (attempt - 1)
        return self._load_latest_plan().runtime_minutes * attempt + timeout_minutes

    def get_analysis_memory(self, wildcards: Any, attempt: int) -> int:
        return (2000 + self._study.simulations // 50) * 2 ** (attempt - 1)

    def _load_latest_plan(self) -> BatchPlan:
        return load_plan(self._invocation.find_latest_plan())


def open_pipeline(workflow: Any, config: dict[str, Any]) -> Pipeline:
    """Return the pipeline for the Snakefile's `workflow` and `config`, and register its hooks."""
    adapter = SnakemakeAdapter(workflow)
    key = id(workflow), adapter.module_name
    if key not in _pipelines:
        try:
            _pipelines[key] = Pipeline(adapter, _open_invocation(adapter, config))
        except (InputError, RunError, OSError) as error:
            _exit_with_error(error)
    return _pipelines[key]


def _open_invocation(adapter: SnakemakeAdapter, config: dict[str, Any]) -> Invocation:
    is_launched, variable = LAUNCHED_KEY in config, get_invocation_variable(adapter.module_name)
    if is_launched or adapter.is_job_process:
        # A cluster job parses the Snakefile again, and must not read the original study.
        invocation = load_invocation(Path(unquote(os.environ[variable])))
    else:
        from flatrank.pipeline.workflow_config import create_invocation_from_config

        enable_console_logging()
        invocation = create_invocation_from_config(adapter, config)
        os.environ.update(get_invocation_environment(invocation.path, adapter.module_name))
    adapter.export_variables([variable])
    if not adapter.is_job_process:
        summary_path = str(invocation.directory.summary_path)
        if not invocation.is_finished:
            adapter.force_output(summary_path)
        create_context = partial(_run_invocation, adapter, invocation, is_launched)
        adapter.wrap_execution(summary_path, create_context)
    return invocation


@contextmanager
def _run_invocation(
    adapter: SnakemakeAdapter, invocation: Invocation, is_launched: bool
) -> Iterator[None]:
    """The context of the jobs. Under plain Snakemake, it also does the launcher's part."""
    with ExitStack() as stack:
        try:
            if is_launched:
                forward_logging(invocation.open_event_log())
            else:
                stack.enter_context(supervise_invocation(invocation, adapter.is_standalone))
            invocation.prepare_directory()
        except (InputError, RunError, OSError) as error:
            _exit_with_error(error)
        if adapter.is_cluster:
            os.environ.pop(SERVER_VARIABLE, None)
        elif not (is_launched and SERVER_VARIABLE in os.environ):
            os.environ.update(stack.enter_context(start_fork_server(dict(os.environ))))
        yield
    if not is_launched and invocation.has_final_summary():
        directory = invocation.directory
        verdict = format_verdict(read_json(directory.summary_path), directory.report_path)
        print(verdict, file=sys.stderr)


def _exit_with_error(error: Exception) -> NoReturn:
    print(f"{ERROR_PREFIX}{describe_error(error)}", file=sys.stderr)
    sys.exit(2 if isinstance(error, InputError) else 1)
