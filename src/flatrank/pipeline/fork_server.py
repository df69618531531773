"""A process that has imported numpy and pyarrow, and forks for each job that Snakemake starts.

The imports cost ten times as much as the rest of a short job. It never imports the user's code.
"""

import gc
import marshal
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from flatrank.pipeline.entry import ADDRESS

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_PRELOADED = "flatrank.pipeline.planner", "flatrank.simulation.worker", "numpy.ma"
_LONGEST_ADDRESS = 100


@contextmanager
def warm_process(threads: int) -> Iterator[None]:
    """Jobs started within this context find it through their environment."""
    with tempfile.TemporaryDirectory(prefix="flatrank-") as private:
        if len(os.fsencode(address := f"{private}/jobs")) > _LONGEST_ADDRESS:
            yield
            return
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            listener.listen(socket.SOMAXCONN)
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                env=os.environ | dict.fromkeys(_THREAD_LIMITS, str(threads)),
            )
        os.environ[ADDRESS] = address
        with server:
            yield


def _serve(listener: socket.socket) -> None:
    """Until its input ends, as it does when Snakemake dies."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.disable()
    for module in "flatrank.pipeline.jobs", *_PRELOADED:
        import_module(module)
    gc.freeze()
    gc.enable()
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        line, _ = listener.accept()
        if not os.fork():
            listener.close()
            _run_job(line)
        line.close()
        _reap(os.WNOHANG)
    shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)
    _reap(0)
    os._exit(0)


def _reap(options: int) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def _run_job(line: socket.socket) -> None:
    from flatrank.pipeline import jobs

    def end_with_the_caller() -> None:
        line.recv(1)
        signal.pthread_kill(int(threading.main_thread().ident or 0), signal.SIGTERM)

    try:
        job, arguments, environment = marshal.load(line.makefile("rb"))
        os.environ.update(environment)
        threading.Thread(target=end_with_the_caller, daemon=True).start()
        status = jobs.run(job, arguments)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        with suppress(BrokenPipeError):
            line.send(bytes([status]))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
