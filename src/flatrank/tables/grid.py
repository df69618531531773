"""The output of each file format's reader: a header and the raw cells below it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Grid:
    source: str
    names: list[str]
    columns: list[pa.Array]
    rows: np.ndarray
    header_row: int
    separator: str
