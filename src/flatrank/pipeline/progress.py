"""Shows the event log to the user: messages through `logging`, and progress."""

import logging
import sys
import time
from collections import Counter
from importlib.util import find_spec
from typing import Any

from flatrank.core.errors import InputError, RunError
from flatrank.pipeline.events import Event, create_error

_LINE_INTERVAL_SECONDS = 15  # between lines of progress, where stderr is not a terminal
_MIN_COUNT_FOR_ESTIMATE = 4  # of the remaining time
_STAGE_LABELS = {
    "compile": "Compiling",
    "simulate": "Simulating",
    "review": "Running the tests",
    "report": "Writing the report",
}

_logger = logging.getLogger("flatrank")


class _StderrHandler(logging.Handler):
    """Looks up `sys.stderr` for each message, since rich and notebooks replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


def enable_console_logging() -> None:
    """Print the logger "flatrank" from level INFO, unless the caller has configured it."""
    if not _logger.level:
        _logger.setLevel(logging.INFO)
    if not _logger.hasHandlers():
        _logger.addHandler(_StderrHandler())


class ProgressDisplay:
    """A progress bar if `allows_bar` and stderr can show one, and otherwise a line at intervals."""

    def __init__(self, allows_bar: bool) -> None:
        self.error: InputError | RunError | None = None  # the last that a job reported
        self._stage = ""
        self._completed_count = self._expected_count = 0
        self._unusable_counts: Counter[str] = Counter()
        self._start_time = self._line_time = time.monotonic()
        self._first_count: int | None = None
        self._bar = _start_progress_bar() if allows_bar else None

    def show_events(self, events: list[Event]) -> None:
        for event in events:
            self._apply_event(event)
        if self._bar and self._stage:
            self._bar.update(
                self._bar.task_ids[0],
                description=self.describe_progress(),
                completed=self._completed_count,
                total=self._expected_count,
                visible=True,
            )
        elif events and time.monotonic() - self._line_time > _LINE_INTERVAL_SECONDS:
            self._line_time = time.monotonic()
            _logger.info("%s.", self.describe_progress())

    def describe_progress(self) -> str:
        text = _STAGE_LABELS.get(self._stage, "Starting")
        if self._stage != "simulate":
            return text
        text += f": {self._completed_count:,} of {self._expected_count:,}"
        if self._unusable_counts:
            counts = (f"{count:,} {status}" for status, count in self._unusable_counts.items())
            text += f" ({', '.join(counts)})"
        new_count = self._completed_count - (self._first_count or self._completed_count)
        if new_count >= _MIN_COUNT_FOR_ESTIMATE:
            seconds_each = (time.monotonic() - self._start_time) / new_count
            remaining_count = self._expected_count - self._completed_count
            text += f", about {_format_duration(seconds_each * remaining_count)} left"
        return text

    def close_display(self) -> None:
        if self._bar:
            self._bar.stop()

    def _apply_event(self, event: Event) -> None:
        if event["kind"] == "message":
            _logger.log(event["level"], "%s", event["text"])
        elif event["kind"] == "error":
            self.error = create_error(event)
        elif event["kind"] == "progress":
            counts = Counter[str](event["status_counts"])
            # A job that is retried reports its simulations twice.
            total_count = self._completed_count + counts.total()
            self._completed_count = min(total_count, self._expected_count)
            if self._first_count is None:  # the rate leaves out the time in a queue
                self._start_time, self._first_count = time.monotonic(), self._completed_count
            self._unusable_counts.update({k: n for k, n in counts.items() if k != "ok"})
        else:
            if "expected_count" in event:
                self._completed_count = event["completed_count"]
                self._expected_count = event["expected_count"]
                self._unusable_counts = Counter(event["unusable_counts"])
            self._stage, self._first_count = event["name"], None


def _start_progress_bar() -> Any:
    is_notebook = "ipykernel" in sys.modules and find_spec("ipywidgets")
    if not (is_notebook or sys.stderr.isatty()):
        return None
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = BarColumn(20), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", visible=False)
    bar.start()
    return bar


def _format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
