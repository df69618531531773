"""Every use of Snakemake's internals, apart from those of its Slurm plugin."""

import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import Any

from flatrank.study.bundled import get_project_root

_DEFAULT_SLOT_COUNT, _MAX_SLOT_COUNT = 100, 10_000
_MAX_SELECTION_COUNT = 250  # Snakemake's selection of jobs takes quadratic time


class SnakemakeAdapter:
    """Wraps the Snakefile's `workflow`. Create it while the Snakefile is being parsed."""

    def __init__(self, workflow: Any) -> None:
        self._workflow, modifier = workflow, workflow.modifier
        self.module_name: str = modifier.namespace or ""
        self.has_path_prefix = modifier.modify_path("results") != "results"
        snakefiles = [get_project_root() / name for name in ("Snakefile", "workflow/Snakefile")]
        # It is false if another workflow has included this one, or uses it as a module.
        self.is_standalone = Path(workflow.main_snakefile).resolve() in snakefiles

    @property
    def is_job_process(self) -> bool:
        """Whether this process runs one job of another Snakemake process, as on a cluster."""
        return not self._workflow.is_main_process

    @property
    def is_cluster(self) -> bool:
        return bool(self._workflow.non_local_exec)

    def count_slots(self, thread_count: int) -> int:
        """Return the number of jobs with `thread_count` threads that can run at once."""
        if self.is_cluster:
            return min(self._workflow.nodes or _DEFAULT_SLOT_COUNT, _MAX_SLOT_COUNT)
        return max(1, (self._workflow.resource_settings.cores or 1) // thread_count)

    def list_config_files(self) -> list[Path]:
        """Return the files of `configfile:` and `--configfile`. Later ones take precedence."""
        overrides = [Path(file).absolute() for file in self._workflow.overwrite_configfiles or ()]
        files = [Path(file).absolute() for file in self._workflow.configfiles]
        return [file for file in files if file not in overrides] + overrides

    def get_config_arguments(self) -> list[str]:
        """Return the KEY=VALUE arguments of `--config`, unparsed."""
        return list(self._workflow.config_settings.config_args or ())

    @staticmethod
    def parse_config_file(path: Path) -> dict[str, Any]:
        from snakemake.common.configfile import load_configfile

        return dict(load_configfile(str(path)))

    def export_variables(self, names: Iterable[str]) -> None:
        """Pass these environment variables to cluster jobs."""
        self._workflow.register_envvars(*names)

    def force_output(self, path: str) -> None:
        """Make the job that writes `path` run if a target depends on it, even if `path` exists."""
        prepare_dag = self._workflow._prepare_dag

        def prepare_dag_and_force(*arguments: Any, **keywords: Any) -> None:
            prepare_dag(*arguments, **keywords)
            self._workflow.dag.forcefiles.add(path)

        self._workflow._prepare_dag = prepare_dag_and_force

    def wrap_execution(
        self, output_path: str, create_context: Callable[[], AbstractContextManager[Any]]
    ) -> None:
        """Run the workflow's jobs within `create_context()`, if one of them writes `output_path`.

        `onstart` and `onsuccess` cannot do this, since Snakemake ignores those of a module.
        """
        from snakemake.scheduling.job_scheduler import JobScheduler

        schedule_jobs, workflow = JobScheduler.schedule, self._workflow

        def schedule_within_context(scheduler: Any) -> Any:
            if scheduler.workflow is not workflow or scheduler.dryrun or scheduler.touch:
                return schedule_jobs(scheduler)
            jobs = [job for job in workflow.dag.needrun_jobs() if output_path in job.output]
            if not jobs:
                return schedule_jobs(scheduler)
            self._configure_scheduler(scheduler)
            with create_context():
                is_successful = schedule_jobs(scheduler)
            # The job's inputs differ between invocations, which must not trigger a rerun.
            for path in jobs[0].output:
                workflow.persistence.cleanup_metadata(path)
            return is_successful

        JobScheduler.schedule = schedule_within_context

    def _configure_scheduler(self, scheduler: Any) -> None:
        if type(scheduler._executor).__module__ == "snakemake_executor_plugin_slurm":
            from flatrank.pipeline.slurm_adapter import patch_slurm_executor

            patch_slurm_executor(scheduler._executor)
        if not self.is_standalone:
            return
        # The default limit of 100 jobs a second has no switch. With any limit, each pass of the
        # scheduler sets a timer for one more pass, so that passes accumulate.
        limiter = scheduler.job_rate_limiter
        if limiter and limiter.max_jobs >= 100 * limiter.timespan:
            scheduler.job_rate_limiter = None
        slot_resource = "_nodes" if self.is_cluster else "_cores"
        scheduler.__class__ = _create_bounded_scheduler(type(scheduler), slot_resource)


def _create_bounded_scheduler(base: Any, slot_resource: str) -> Any:
    """Return a scheduler class whose passes consider only as many jobs as there are free slots.

    Snakemake's passes visit every waiting job, so their total cost is quadratic.
    """

    class BoundedScheduler(base):
        @property
        def open_jobs(self) -> list[Any]:
            free_count = self.resources.get(slot_resource, sys.maxsize)
            job_count = min(max(free_count, not self.running), _MAX_SELECTION_COUNT)
            return list(islice(self.workflow.dag.ready_jobs, job_count))

        @property
        def remaining_jobs(self) -> list[Any]:
            # During selection, this serves only to prioritise jobs with temporary files.
            return [] if self.workflow.dag.ready_jobs else super().remaining_jobs

        def job_selector(self, jobs: Any) -> Any:
            selected_jobs = super().job_selector(jobs)
            if len(selected_jobs) == _MAX_SELECTION_COUNT:
                self._open_jobs.release()  # request another pass, since slots may remain
            return selected_jobs

    return BoundedScheduler
