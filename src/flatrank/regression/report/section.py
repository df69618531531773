"""One part of a fit's report."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Section:
    """The table is also written to `name`.csv, and the figure to figures/`name`.png and .pdf."""

    name: str
    title: str
    paragraphs: Sequence[str]
    table: pd.DataFrame | None = None  # its index is not shown
    figure: Figure | None = None
    caption: str = ""
