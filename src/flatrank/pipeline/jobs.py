"""What the workflow's jobs do. Each imports only what it needs, since there can be thousands."""

import gc
import os
import resource
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flatrank.core.errors import InputError, RunError, describe_error
from flatrank.core.files import write_json
from flatrank.pipeline.messages import tell
from flatrank.pipeline.progress import tally_file
from flatrank.storage.layout import ResultsDirectory
from flatrank.storage.manifest import RunManifest, load_manifest


def run(job: str, command: list[str]) -> int:
    """Run a job on the arguments FOLDER KEY LOG ..., and leave any error where the user sees it."""
    root, key, log, *arguments = command
    folder, status = ResultsDirectory(Path(root).resolve()), 0
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.default_int_handler)
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    try:
        current = load_manifest(folder)
        if current.config_hash != key:
            raise RunError("This job belongs to an earlier version of the study.")
        with _output_to(Path(log)):
            _JOBS[job](folder, current, *arguments)
    except (InputError, RunError, OSError) as error:
        status, message = 1, describe_error(error)
        tell(f"Error: {message}")
        with suppress(OSError):
            found = {"input": isinstance(error, InputError), "message": message}
            write_json(folder.state_directory / "error.json", found)
    except KeyboardInterrupt:
        status = 130
    return status


@contextmanager
def _output_to(log: Path) -> Iterator[None]:
    """By descriptor, so that compiled code and child processes write there too."""
    saved = os.dup(2)
    with log.open("ab") as file:
        for descriptor in 1, 2:
            os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        os.dup2(saved, 2)


def compile_programs(folder: ResultsDirectory, run: RunManifest) -> None:
    from flatrank.backends.registry import list_backend_sources

    study = run.get_snapshot_study(folder)
    for backend, source in list_backend_sources(study):
        backend.prepare_source(source, study)


def plan(
    folder: ResultsDirectory, run: RunManifest, output: str, number: str, slots: str, place: str
) -> None:
    from flatrank.pipeline.planner import next_plan

    planned = next_plan(folder, run, int(slots), place == "cluster", verify=number == "0")
    tally_file(folder.state_directory).write_bytes(b"")
    planned.save(Path(output))


def simulate(folder: ResultsDirectory, run: RunManifest, first: str, last: str) -> None:
    # Snakemake limits the BLAS libraries to the job's threads, but not these.
    threads = os.environ.get("OMP_NUM_THREADS", "1")
    os.environ["NUMBA_NUM_THREADS"] = os.environ["NPROC"] = threads
    from flatrank.simulation.worker import run_batch
    from flatrank.storage.records import combine_records

    records = []
    with tally_file(folder.state_directory).open("ab", buffering=0) as tally:
        for record in run_batch(run.get_snapshot_study(folder), range(int(first), int(last) + 1)):
            records.append(record)
            tally.write(b".")
    _without_pandas()
    from flatrank.storage.batches import write_batch

    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    megabytes = peak >> (20 if sys.platform == "darwin" else 10)
    write_batch(
        folder.get_batch_path(run.config_hash, int(first), int(last)),
        combine_records(records),
        megabytes,
    )


def report(folder: ResultsDirectory, run: RunManifest, threads: str) -> None:
    from flatrank.reporting.redraw import redraw_results

    redraw_results(folder, int(threads))


_JOBS: dict[str, Callable[..., None]] = {
    "compile": compile_programs,
    "plan": plan,
    "simulate": simulate,
    "report": report,
}


def _without_pandas() -> None:
    """pyarrow imports pandas if it can, which would double the cost of a short job."""
    sys.meta_path.insert(0, _NoPandas())


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ImportError(name)
