"""The entry point of the command line and the Python API. Snakemake runs as a child process."""

import json
import os
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from flatrank.core.errors import RunError
from flatrank.pipeline.events import ERROR_PREFIX
from flatrank.pipeline.fork_server import start_fork_server
from flatrank.pipeline.progress import enable_console_logging
from flatrank.pipeline.snakemake_arguments import (
    LOCAL_PROFILE,
    build_arguments,
    extract_config_overrides,
    get_invocation_environment,
)
from flatrank.storage.layout import ResultsDirectory
from flatrank.storage.temp_directories import create_temp_directory
from flatrank.study.bundled import get_project_root

if TYPE_CHECKING:
    from flatrank.pipeline.invocation import Invocation

_CANCEL_TIMEOUT_SECONDS = 20  # for Snakemake to withdraw its jobs from a scheduler
_OUTPUT_LINE_COUNT = 40  # of Snakemake's output, in the message of an unexplained failure


def run_study(
    source: Path | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    *,
    command: str,
    output_directory: Path | None = None,
    cores: int | None = None,
    profile: str | None = None,
    snakemake_arguments: Sequence[str] = (),
) -> ResultsDirectory | None:
    """Run or resume the study that `read_study(source, overrides)` loads.

    Return the directory with its final results, or None if `snakemake_arguments` asked for
    something else, such as a dry run. With any such arguments, Snakemake's output is shown.
    `command` is stored as provenance. Raise `InputError` or `RunError` if the study cannot finish.
    """
    enable_console_logging()
    config_overrides, other_arguments = extract_config_overrides(snakemake_arguments)
    if config_directory := config_overrides.pop("out", None):
        output_directory = Path(str(config_directory))
    arguments = build_arguments(cores, profile or LOCAL_PROFILE, other_arguments)
    is_local = profile in (None, LOCAL_PROFILE)
    has_only_local_jobs = is_local and not other_arguments
    with ExitStack() as stack:
        # Both processes import their libraries while this one loads the study.
        environment = _create_environment()
        if has_only_local_jobs:  # on a cluster, each node has its own TMPDIR
            environment["TMPDIR"] = str(stack.enter_context(create_temp_directory()))
        snakemake = stack.enter_context(_start_snakemake(environment))
        job_environment = stack.enter_context(start_fork_server(environment)) if is_local else {}
        invocation = _load_invocation(
            source, {**(overrides or {}), **config_overrides}, output_directory, command
        )
        if invocation.is_finished and not other_arguments:
            return invocation.directory
        request = {
            "arguments": arguments,
            "environment": job_environment,
            "cancel_timeout": 0 if has_only_local_jobs else _CANCEL_TIMEOUT_SECONDS,
        }
        _run_workflow(snakemake, invocation, request, shows_output=bool(other_arguments))
    if invocation.has_final_summary():
        return invocation.directory
    if other_arguments:
        return None
    raise RunError("The workflow ended without this study's results. Run the command again.")


def _load_invocation(
    source: Path | Mapping[str, Any],
    overrides: Mapping[str, Any],
    output_directory: Path | None,
    command: str,
) -> "Invocation":
    from flatrank.pipeline.default_directory import get_origin, select_default_directory
    from flatrank.pipeline.invocation import create_invocation
    from flatrank.study.loading import read_study

    study = read_study(source, overrides)
    origin = get_origin(study, source)
    if output_directory:
        return create_invocation(study, ResultsDirectory(output_directory), command, origin)
    return create_invocation(study, select_default_directory(study, origin), command, origin)


def _create_environment() -> dict[str, str]:
    # The interpreter's directory comes first, as if its environment were active. The system's
    # directories come last, since Snakemake runs `bash` and its Slurm plugin runs `which`.
    path = filter(None, [str(Path(sys.executable).parent), os.environ.get("PATH"), os.defpath])
    module_path = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    environment = os.environ | {
        "PATH": os.pathsep.join(path),
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in module_path),
    }
    if cache_directory := environment.get("FLATRANK_CACHE"):  # jobs run in another directory
        environment["FLATRANK_CACHE"] = str(Path(cache_directory).absolute())
    return environment


@contextmanager
def _start_snakemake(environment: dict[str, str]) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(
        [sys.executable, "-P", str(get_project_root() / "scripts" / "run_snakemake.py")],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        try:
            yield process
        finally:
            process.kill()  # if it is still running, it has had no request


def _run_workflow(
    snakemake: "subprocess.Popen[str]",
    invocation: "Invocation",
    request: dict[str, Any],
    shows_output: bool,
) -> None:
    from flatrank.pipeline.supervision import supervise_invocation

    # Relative paths keep the name of the results directory out of every job's shell command.
    state_directory = invocation.directory.state_directory.absolute()
    relative_path = Path("..", state_directory.name, invocation.path.name)
    request["working_directory"] = str(state_directory)
    request["environment"] |= get_invocation_environment(relative_path)
    if not _has_writable_cache():  # Snakemake needs one
        request["environment"]["XDG_CACHE_HOME"] = str(state_directory / "cache")
    output: deque[str] = deque(maxlen=_OUTPUT_LINE_COUNT)
    error_line = ""
    stdin, stdout = cast(IO[str], snakemake.stdin), cast(IO[str], snakemake.stdout)
    with supervise_invocation(invocation, allows_bar=not shows_output) as display:
        shutil.rmtree(state_directory / ".snakemake", ignore_errors=True)
        try:
            with suppress(BrokenPipeError):  # it failed to start, and its output says why
                print(json.dumps(request), file=stdin, flush=True)
            for line in stdout:
                output.append(line)
                error_line = line if line.startswith(ERROR_PREFIX) else error_line
                if shows_output:
                    print(line, end="", file=sys.stderr)
            snakemake.wait()
        except BaseException:
            with suppress(subprocess.TimeoutExpired):
                snakemake.communicate(timeout=_CANCEL_TIMEOUT_SECONDS + 5)  # closes its stdin
            raise
    if snakemake.returncode:
        message = error_line.removeprefix(ERROR_PREFIX).strip()
        raise display.error or RunError(message or f"The workflow failed:\n{''.join(output)}")


def _has_writable_cache() -> bool:
    import platformdirs

    path = platformdirs.user_cache_path("snakemake")
    with suppress(OSError):
        path.mkdir(parents=True, exist_ok=True)
    return os.access(path, os.W_OK)
