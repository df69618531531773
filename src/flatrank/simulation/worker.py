"""Runs a batch of simulations in a worker process, which is replaced after a crash or timeout."""

import multiprocessing
import signal
import time
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from flatrank.core.config import Study
from flatrank.core.errors import InputError, RunError
from flatrank.core.processes import EXTERNAL_SIGNALS, kill_tree
from flatrank.core.types import Status, Variables
from flatrank.simulation.model_runner import create_runner
from flatrank.simulation.pilot import PilotSummary
from flatrank.simulation.record import create_failure_record
from flatrank.simulation.simulate import SimulatedDataset
from flatrank.simulation.tracing import DependencyTracer, Trace
from flatrank.storage.records import Records
from flatrank.storage.temp_directories import create_temp_directory

_LOAD_TIMEOUT_SECONDS = 3600
_MAX_POLL_SECONDS = 3600  # Connection.poll overflows on very long timeouts


@dataclass(frozen=True)
class _TruthMessage:
    """Sent before a fit, so that its record has the truth even if the worker dies."""

    index: int
    truth: Variables


@dataclass(frozen=True)
class _BatchRequest:
    study: Study
    indices: Sequence[int]
    pilot_summary: PilotSummary | None
    tracer: DependencyTracer | None


def run_batch(
    study: Study,
    indices: Sequence[int],
    pilot_summary: PilotSummary | None = None,
    tracer: DependencyTracer | None = None,
) -> Iterator[Records]:
    """Yield the record of each of the ascending `indices`. `tracer` learns what the workers use."""
    completed_count = 0
    while completed_count < len(indices):
        request = _BatchRequest(study, indices[completed_count:], pilot_summary, tracer)
        with create_temp_directory() as temp_directory:
            receiver, sender = multiprocessing.Pipe(duplex=False)
            worker = multiprocessing.get_context("fork").Process(
                target=_run_worker, args=(request, temp_directory, sender, receiver)
            )
            worker.start()
            sender.close()
            try:
                for record in _supervise_worker(worker, receiver, request):
                    completed_count += 1
                    yield record
                worker.join(timeout=2)
            finally:
                if worker.is_alive():
                    kill_tree(int(worker.pid or 0))
                worker.join()
                receiver.close()


def _supervise_worker(
    worker: BaseProcess, receiver: Connection, request: _BatchRequest
) -> Iterator[Records]:
    """Yield the worker's records. If it crashes or times out, end with a record of that."""
    timeout, tracer = request.study.protocol.timeout, request.tracer
    try:
        _receive_message(receiver, time.monotonic() + _LOAD_TIMEOUT_SECONDS)
    except (EOFError, TimeoutError) as error:
        raise RunError("The study's code crashed or hung while it was imported.") from error
    truths: dict[int, Variables] = {}
    for index in request.indices:
        start_time = time.monotonic()
        try:
            message = _receive_message(receiver, start_time + timeout)
            while not isinstance(message, Records):
                if isinstance(message, _TruthMessage):
                    truths[message.index] = message.truth
                elif tracer:
                    tracer.add_trace(message)
                message = _receive_message(receiver, start_time + timeout)
        except TimeoutError:
            kill_tree(int(worker.pid or 0))
            status = Status.TIMED_OUT
            reason = f"stopped at the time limit of {timeout:g} s (protocol.timeout)"
        except EOFError:
            status, reason = Status.CRASHED, _describe_exit_status(worker)
        else:
            truths.pop(index, None)
            yield message
            continue
        record = create_failure_record(index, truths.get(index, {}), status, reason)
        yield record.with_outcome(seconds=min(time.monotonic() - start_time, timeout))
        return


def _receive_message(receiver: Connection, deadline: float) -> Records | _TruthMessage | Trace:
    """Raise `TimeoutError` at `deadline`, `EOFError` if the worker died, or the worker's error."""
    while not receiver.poll(min(max(deadline - time.monotonic(), 0), _MAX_POLL_SECONDS)):
        if time.monotonic() >= deadline:
            raise TimeoutError
    message = receiver.recv()
    if isinstance(message, Exception):
        raise message
    return message


def _describe_exit_status(worker: BaseProcess) -> str:
    worker.join()
    exit_status = worker.exitcode or 0
    if -exit_status in EXTERNAL_SIGNALS:
        raise RunError(
            f"A simulation was stopped from outside, by {signal.Signals(-exit_status).name}. "
            "If that was for lack of memory, raise resources.memory_mb."
        )
    cause = signal.Signals(-exit_status).name if exit_status < 0 else f"exit status {exit_status}"
    return f"the process crashed with {cause}"


def _run_worker(
    request: _BatchRequest, temp_directory: Path, sender: Connection, receiver: Connection
) -> None:
    def send_trace(has_failed: bool = False) -> None:
        if request.tracer and (trace := request.tracer.collect_trace(has_failed)):
            sender.send(trace)

    def on_simulated(dataset: SimulatedDataset) -> None:
        sender.send(_TruthMessage(dataset.index, dataset.truth_variables))

    receiver.close()
    for signal_number in signal.SIGINT, signal.SIGTERM:
        signal.signal(signal_number, signal.SIG_DFL)
    try:
        start_time = time.perf_counter()
        if request.tracer:
            request.tracer.start_tracing(temp_directory)
        runner = create_runner(request.study, temp_directory, request.pilot_summary)
        sender.send(None)
        send_trace()
        for block, indices in groupby(request.indices, runner.get_block):
            artifacts = runner.run_block(block, on_simulated)
            send_trace(
                has_failed=not any(each.fit or each.marginals for each in artifacts.values())
            )
            end_time = time.perf_counter()
            seconds, start_time = (end_time - start_time) / len(block), end_time
            for index in indices:
                sender.send(artifacts[index].record.with_outcome(seconds=seconds))
    except BrokenPipeError:
        pass  # the supervisor has exited
    except (InputError, RunError, OSError) as error:
        sender.send(error)
    except Exception as error:
        traceback.print_exc()
        sender.send(RunError(f"A simulation failed with {type(error).__name__}: {error}"))
