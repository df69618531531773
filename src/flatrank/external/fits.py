"""The fits of another tool, in one form for all file formats."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from flatrank.core.errors import InputError
from flatrank.core.types import Variables

FULL_PRECISION_DIGITS = 17


@dataclass(frozen=True)
class ExternalFit:
    """The posterior draws of one simulation, or the `error` that explains their absence."""

    simulation: str
    draws: Variables = field(default_factory=dict)  # each of shape (chain, draw, ...)
    # For a variable with labelled axes, the labels along each axis after `draw`.
    coordinates: dict[str, tuple[tuple[str, ...], ...]] = field(default_factory=dict)
    significant_digits: int = FULL_PRECISION_DIGITS
    is_independent: bool = False
    error: str = ""

    def count_divergences(self) -> int:
        return int(np.nansum(self.draws.get("divergent__", 0)))


def group_files_by_simulation(files: list[Path]) -> dict[str, list[Path]]:
    """Group `files` by the first number in the path that differs between them."""
    paths = [str(file.absolute()) for file in files]
    prefix_length = len(os.path.commonprefix(paths).rstrip("0123456789"))  # noqa: RUF071
    groups = defaultdict(list)
    for file, path in sorted(zip(files, paths, strict=True)):
        if not (number := re.search(r"\d+", path[prefix_length:])):
            raise InputError(
                f"{file}: the path has no simulation number. Give the files of all simulations, "
                "each with its number in its path, as in fit-12_1.csv or 12/chain1.csv."
            )
        groups[str(int(number[0]))].append(file)
    return groups


def map_files_to_simulations(files: list[Path]) -> dict[str, Path]:
    """Like `group_files_by_simulation`, for formats with one file per simulation."""
    groups = group_files_by_simulation(files)
    for label, group in groups.items():
        if len(group) > 1:
            raise InputError(f"{group[0]} and {group[1]} both have the simulation number {label}.")
    return {label: group[0] for label, group in groups.items()}
