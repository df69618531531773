"""A message that explains the delay of the first fit."""

import sys
from contextlib import AbstractContextManager

from numba.core import event


class _CompileListener(event.Listener):
    has_printed = False

    def on_start(self, _: event.Event) -> None:
        if not self.has_printed:
            self.has_printed = True
            print("Compiling the sampler. Only the first fit waits for this.", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        """Required of a listener."""


def install_compile_notice() -> AbstractContextManager[object]:
    """Return a context in which numba's first compilation prints a message."""
    return event.install_listener("numba:compile", _CompileListener())
