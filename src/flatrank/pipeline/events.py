"""The event log: JSON lines that jobs append, and that the process of the user reads."""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from flatrank.core.errors import InputError, RunError, describe_error

# message: level, text. error: is_input_error, text. stage: name, and for `simulate` also
# completed_count and expected_count. progress: status_counts since the job's last such event.
EventKind = Literal["message", "error", "stage", "progress"]
Event = dict[str, Any]
ERROR_PREFIX = "flatrank: error: "


class EventLog:
    def __init__(self, path: Path) -> None:
        self._path, self._read_offset = path, 0

    def write_event(self, kind: EventKind, **fields: Any) -> None:
        """Append one line. A lost event changes no result, so a failed write is ignored."""
        with suppress(OSError), self._path.open("ab", buffering=0) as file:
            file.write(json.dumps({"kind": kind, **fields}).encode() + b"\n")

    def write_error(self, error: Exception) -> None:
        is_input_error = isinstance(error, InputError)
        self.write_event("error", is_input_error=is_input_error, text=describe_error(error))

    def read_new_events(self) -> list[Event]:
        """Return the complete lines that were appended since the last call."""
        try:
            with self._path.open("rb") as file:
                file.seek(self._read_offset)
                lines, newline, _ = file.read().rpartition(b"\n")
        except FileNotFoundError:
            return []
        self._read_offset += len(lines + newline)
        events = []
        for line in lines.splitlines():
            with suppress(ValueError):  # on NFS, appends from two hosts can overlap
                events.append(json.loads(line))
        return [event for event in events if isinstance(event, dict) and "kind" in event]


class EventLogHandler(logging.Handler):
    def __init__(self, event_log: EventLog) -> None:
        super().__init__(logging.INFO)
        self._event_log = event_log

    def emit(self, record: logging.LogRecord) -> None:
        self._event_log.write_event("message", level=record.levelno, text=record.getMessage())


def forward_logging(event_log: EventLog) -> None:
    """Send the messages of the logger "flatrank" in this process to `event_log`."""
    logger = logging.getLogger("flatrank")
    logger.handlers, logger.propagate = [EventLogHandler(event_log)], False
    logger.setLevel(logging.INFO)


def create_error(event: Event) -> InputError | RunError:
    return (InputError if event["is_input_error"] else RunError)(event["text"])
