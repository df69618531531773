"""The process that runs Snakemake for `launch.run_study`.

It imports Snakemake while the launcher loads the study, and then reads its request from stdin. It
stops its jobs and exits when stdin closes, as it does however the launcher ends.
"""

import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

from flatrank.core.processes import kill_tree
from flatrank.pipeline.garbage_collection import exempt_from_collection


def main() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with exempt_from_collection():
        from snakemake import cli

    launcher_pipe = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if not (line := launcher_pipe.readline()):
        os._exit(1)
    request = json.loads(line)
    os.chdir(request["working_directory"])
    os.environ.update(request["environment"])

    def stop_with_launcher() -> None:
        launcher_pipe.read()
        _stop_jobs(request["cancel_timeout"])

    signal.signal(signal.SIGINT, _interrupt_once)
    threading.Thread(target=stop_with_launcher, daemon=True).start()
    exit_status = 0
    try:
        cli.main(request["arguments"])
    except SystemExit as error:
        exit_status = error.code if isinstance(error.code, int) else 1
    for stream in sys.stdout, sys.stderr:
        with suppress(OSError):
            stream.flush()
    os._exit(exit_status)  # a normal exit would wait for Snakemake's timers


def _interrupt_once(*_: object) -> NoReturn:
    """A second SIGINT would interrupt Snakemake while it cancels its jobs."""
    signal.signal(signal.SIGINT, lambda *_: None)
    raise KeyboardInterrupt


def _stop_jobs(cancel_timeout: float) -> NoReturn:
    """Give Snakemake `cancel_timeout` seconds to withdraw its jobs, and kill what remains."""
    import psutil

    if cancel_timeout:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # the launcher may no longer read the pipe
        os.dup2(1, 2)
        signal.pthread_kill(int(threading.main_thread().ident or 0), signal.SIGINT)
        time.sleep(cancel_timeout)
    for child in psutil.Process().children():
        kill_tree(child.pid)
    os._exit(130)
