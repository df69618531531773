"""The exceptions that reach users as a message with no traceback, and helpers for messages."""

import errno
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT)


class InputError(ValueError):
    """The user's input is invalid. The message names the file, the location and the cause."""


class RunError(RuntimeError):
    """The run failed for a reason other than its input, such as a full disk."""


def describe_error(error: Exception) -> str:
    """Return a one-line message for `error`, with the file name of an `OSError`."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    location = f"{error.filename}: " if error.filename else ""
    advice = ""
    if error.errno in DISK_FULL_ERRNOS:
        advice = " Free some space and run the same command: finished work is kept."
    return f"{location}{error.strerror}.{advice}"


def suggest_alternative(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the choice closest to `word`, or "" if none is close."""
    matches = get_close_matches(word, list(choices), n=1)
    return f" Did you mean '{matches[0]}'?" if matches else ""


def format_truncated_list(names: Sequence[str], max_count: int = 8) -> str:
    """Join the first `max_count` names with commas, and count the others."""
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix
