"""The user's options for reading a table."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class FormatOptions:
    """Each field is the command-line option of the same name."""

    na: Sequence[str] = ()  # further words or numbers that mean a missing value
    sheet: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None  # "." or ","; the other mark then separates thousands
