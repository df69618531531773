"""The outcomes of the simulations in a batch directory, without their ranks."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flatrank.core.config import Study
from flatrank.core.types import Status
from flatrank.pipeline.plan import CostEstimate
from flatrank.pipeline.retry import LIMIT_KEY_BY_STATUS
from flatrank.storage.batches import DamagedBatchError, list_batch_files, read_batch, write_batch
from flatrank.storage.records import OUTCOME_COLUMNS, Records

_COLUMNS = ["simulation", "status", "reason", "seconds", "extensions", "draws"]

_logger = logging.getLogger("flatrank")


@dataclass(frozen=True)
class BatchScan:
    outcomes: Records  # sorted by index and distinct
    cost: CostEstimate | None
    damaged_files: list[Path]


def scan_batches(batch_directory: Path, verify: bool) -> BatchScan:
    """With `verify`, every column is read, so that all checksums are checked."""
    columns = {name: [np.zeros(0, OUTCOME_COLUMNS[name][0])] for name in _COLUMNS}
    first_seconds, later_seconds, damaged_files = [], [], []
    peak_memory_mb = quantity_count = 0
    for file in list_batch_files(batch_directory):
        try:
            batch, labels = read_batch(file, None if verify else _COLUMNS)
        except DamagedBatchError:
            damaged_files.append(file)
            continue
        for name, arrays in columns.items():
            arrays.append(batch[name])
        first_seconds.append(batch["seconds"][0])
        later_seconds += batch["seconds"][1:].tolist()
        peak_memory_mb = max(peak_memory_mb, labels["peak_memory_mb"])
        quantity_count = len(batch.names) or quantity_count
    _, rows = np.unique(np.concatenate(columns["simulation"]), return_index=True)
    outcomes = Records({name: np.concatenate(arrays)[rows] for name, arrays in columns.items()})
    cost = None
    if first_seconds:
        seconds = float(np.mean(later_seconds or first_seconds))
        startup_seconds = max(float(np.median(first_seconds)) - seconds, 0)
        cost = CostEstimate(seconds, startup_seconds, peak_memory_mb, quantity_count, len(rows))
    return BatchScan(outcomes, cost, damaged_files)


def remove_simulations(batch_directory: Path, indices: np.ndarray) -> None:
    """Replace each batch that holds any of the sorted `indices` with one that does not."""
    for file in list_batch_files(batch_directory):
        first_index, last_index = map(int, file.stem.split("-"))
        if indices.searchsorted(first_index) == indices.searchsorted(last_index, "right"):
            continue
        batch, labels = read_batch(file)
        batch, replacement = batch.select_rows(~np.isin(batch["simulation"], indices)), None
        if len(batch):
            replacement = file.with_stem(f"{batch['simulation'][0]}-{batch['simulation'][-1]}")
            write_batch(replacement, batch, labels["peak_memory_mb"])
        if replacement != file:
            file.unlink()


def count_unusable(outcomes: Records) -> dict[str, int]:
    """Return the number of simulations with each status but `ok`, in descending order."""
    statuses = outcomes["status"]
    return dict(Counter(statuses[statuses != Status.OK].tolist()).most_common())


def log_unusable(study: Study, outcomes: Records) -> None:
    """Log the count of each status but `ok`, its first reason, and the key that sets its limit."""
    for status, status_count in count_unusable(outcomes).items():
        row = int((outcomes["status"] == status).argmax())
        reason = " ".join(outcomes["reason"][row].split()).rstrip(".")
        text = f"{status_count:,} of {len(outcomes):,} simulations have status {status}."
        if reason:
            text += f" Simulation {outcomes['simulation'][row]}: {reason}."
        if key := LIMIT_KEY_BY_STATUS.get(Status(status)):
            text += f" To retry them, raise protocol.{key} from {getattr(study.protocol, key):g}."
        _logger.info("%s", text)
