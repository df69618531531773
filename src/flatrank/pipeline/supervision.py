"""What the user's process does during a run: it holds the lock and follows the event log."""

import logging
import shutil
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from flatrank.core.errors import RunError
from flatrank.pipeline.invocation import Invocation
from flatrank.pipeline.progress import ProgressDisplay
from flatrank.storage.lock import Lease, acquire_lock
from flatrank.storage.temp_directories import remove_abandoned_directories

_POLL_SECONDS = 0.2
_LEASE_SECONDS, _RENEWAL_SECONDS = 120, 10

_logger = logging.getLogger("flatrank")


@contextmanager
def supervise_invocation(invocation: Invocation, allows_bar: bool) -> Iterator[ProgressDisplay]:
    """Lock the results directory, save `invocation` for its jobs, and show their events."""
    with acquire_lock(invocation.directory, _LEASE_SECONDS) as lease:
        remove_abandoned_directories()
        # This also stops the jobs of a killed invocation that are still in a scheduler's queue.
        for path in invocation.directory.state_directory.glob("invocation-*"):
            shutil.rmtree(path, ignore_errors=True)
        invocation.save()
        display, has_ended = ProgressDisplay(allows_bar), threading.Event()
        thread = threading.Thread(
            target=_follow_events, args=(invocation, display, lease, has_ended), daemon=True
        )
        thread.start()
        try:
            yield display
        finally:
            has_ended.set()
            thread.join()
            display.close_display()


def _follow_events(
    invocation: Invocation, display: ProgressDisplay, lease: Lease, has_ended: threading.Event
) -> None:
    event_log, renewal_time, is_last_pass = invocation.open_event_log(), time.monotonic(), False
    while not is_last_pass:
        is_last_pass = has_ended.wait(_POLL_SECONDS)
        # A closed terminal or a brief outage of the file server must not end the renewals.
        with suppress(OSError):
            display.show_events(event_log.read_new_events())
        if time.monotonic() - renewal_time > _RENEWAL_SECONDS:
            renewal_time = time.monotonic()
            try:
                with suppress(OSError):
                    lease.renew_or_raise()
            except RunError as error:
                _logger.error("%s", error)
                signal.pthread_kill(int(threading.main_thread().ident or 0), signal.SIGINT)
                return
