"""Child processes: calling a function in one, and terminating them."""

import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

Result = TypeVar("Result")
_inherited_functions: list[Callable[[], Any]] = []

# Sent by a user, a scheduler or the out-of-memory killer, and so never caused by a simulation.
EXTERNAL_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def kill_tree(pid: int) -> None:
    """Kill process `pid` and its descendants. Each is suspended first, so that it cannot fork."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        process.suspend()
        for child in process.children():
            kill_tree(child.pid)
        process.kill()


def call_in_child_process(function: Callable[[], Result]) -> Result:
    """Return `function()`, computed in a forked process. Its exceptions are raised here."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # A forked process inherits the initializer's arguments, so `function` is never pickled.
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, context, _inherited_functions.append, (function,)) as pool:
        return pool.submit(_call_inherited_function).result()


def _call_inherited_function() -> Any:
    return _inherited_functions.pop()()
