"""Selects the failed simulations that a new invocation runs again."""

import builtins
import re
from pathlib import Path

import numpy as np

from flatrank.analysis.selection import MAX_UNUSABLE_FRACTION
from flatrank.core.config import Study
from flatrank.core.files import read_json, write_json
from flatrank.core.types import Status
from flatrank.storage.records import Records
from flatrank.study.serialization import LIMIT_KEYS

_ERROR_STATUSES = (Status.FIT_FAILED, Status.SIMULATOR_FAILED, Status.CRASHED)
# The key under `protocol` that sets the limit behind each status.
LIMIT_KEY_BY_STATUS = {
    Status.TIMED_OUT: "timeout",
    Status.LOW_ESS: "max_extensions",
    Status.CHAINS_DISAGREE: "max_extensions",
}
_EXTERNAL_ERROR_NAMES = [
    name
    for name, value in vars(builtins).items()
    if isinstance(value, type) and issubclass(value, OSError | ImportError | EOFError)
] + ["CalledProcessError", "TimeoutExpired", "URLError", "HTTPError", "OperationalError"]
_EXTERNAL_ERROR = re.compile(rf"\b({'|'.join(_EXTERNAL_ERROR_NAMES)}):|\[Errno \d+\]")


def load_limits(batch_directory: Path, study: Study) -> dict[str, float]:
    """Return the limits under which the stored simulations ran, by default those of `study`."""
    path = batch_directory / "limits.json"
    return dict(read_json(path)) if path.exists() else _get_limits(study)


def save_limits(batch_directory: Path, study: Study) -> None:
    write_json(batch_directory / "limits.json", _get_limits(study))


def select_retry_indices(study: Study, batch_directory: Path, outcomes: Records) -> np.ndarray:
    """Return the indices of the simulations that may end otherwise if they run again.

    Those reached a limit that is now higher, or raised an error that can come from outside the
    study. If errors rule out a pass, all of them are retried, since any may have such a cause.
    """
    statuses, reasons = outcomes["status"], outcomes["reason"]
    mask = np.isin(statuses, _ERROR_STATUSES)
    if mask.sum() <= MAX_UNUSABLE_FRACTION * len(mask):
        mask[mask] = [bool(_EXTERNAL_ERROR.search(reason)) for reason in reasons[mask]]
    old_limits, new_limits = load_limits(batch_directory, study), _get_limits(study)
    for status, key in LIMIT_KEY_BY_STATUS.items():
        if new_limits[key] > old_limits[key]:
            mask |= statuses == status
    return outcomes["simulation"][mask]


def _get_limits(study: Study) -> dict[str, float]:
    return {key: getattr(study.protocol, key) for key in LIMIT_KEYS}
