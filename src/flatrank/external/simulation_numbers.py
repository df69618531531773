"""Converts the labels of external simulations to indices, and finds the gaps among them."""

import re

import numpy as np

from flatrank.core.errors import InputError
from flatrank.core.types import Status
from flatrank.storage.records import Records

# With more gaps per simulation than this, the labels are seeds or job numbers, not a sequence.
_MAX_GAPS_PER_SIMULATION = 20


def get_simulation_indices(labels: list[str]) -> list[int]:
    """Return the labels as integers if all are numeric, and otherwise their positions."""
    if all(re.fullmatch(r"\d{1,18}", label) for label in labels):
        return [int(label) for label in labels]
    return list(range(len(labels)))


def create_gap_records(indices: list[int], source: str) -> Records:
    """Return a failed fit for each number that is missing between the first and the last index.

    Most tools leave failed fits out of their tables, and those are not a random subset.
    """
    first, last = min(indices), max(indices)
    if last - first + 1 > (_MAX_GAPS_PER_SIMULATION + 1) * len(indices):
        raise InputError(
            f"{source} has only {len(indices):,} of the simulation numbers from {first} to {last}. "
            "If the other numbers are not failed fits, give --allow-gaps."
        )
    missing_indices = np.setdiff1d(np.arange(first, last + 1), indices)
    reason = f"it is missing from {source}. If it is not a failed fit, give --allow-gaps."
    return Records({"simulation": missing_indices, "status": Status.FIT_FAILED, "reason": reason})
