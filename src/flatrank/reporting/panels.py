"""A grid of small plots on shared scales.

They are drawn on a single Axes, which renders many times faster than an Axes for each.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from flatrank.reporting.style import GREY, INK, RED

_PAGE_WIDTH, _WIDEST = 7.2, 2.2  # inches, as are all lengths here
_LEFT, _BOTTOM, _GAP, _TITLE = 0.6, 0.42, 0.14, 0.24
_LONGEST_TITLE = 14  # characters an inch


class Panels:
    """Each panel maps `x` and `y`, the limits of all panels, to its own rectangle."""

    def __init__(
        self,
        titles: Sequence[str],
        x: tuple[float, float],
        y: tuple[float, float],
        flagged: Sequence[bool] = (),
        aspect: float = 0.62,
    ) -> None:
        count = max(len(titles), 1)
        self._columns = min(count, 4 if count <= 16 else 6)
        self._rows = math.ceil(count / self._columns)
        self._x, self._y, self._count = x, y, len(titles)
        self._width = min((_PAGE_WIDTH - _LEFT) / self._columns - _GAP, _WIDEST)
        self._height = aspect * self._width
        size = (
            _LEFT + self._columns * (self._width + _GAP),
            _BOTTOM + self._rows * (self._height + _TITLE),
        )
        self.figure = Figure(figsize=size)
        self._axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, size[0]), ylim=(0, size[1]))
        self._axes.set_axis_off()
        longest = int(_LONGEST_TITLE * self._width)
        for at, title in enumerate(titles):
            shown = title if len(title) <= longest else f"{title[: longest - 8]}…{title[-7:]}"
            colour = RED if at < len(flagged) and flagged[at] else INK
            self._text(self.place(at, x[0], y[1])[0] + (0, 0.05), shown, color=colour)
        frame = [x[0], x[0], x[1]], [y[1], y[0], y[0]]
        self.lines([frame] * len(titles), colors=GREY, linewidths=0.5)

    def place(self, panel: int, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Points of a panel as points of the figure. Those outside it land on its edge."""
        row, column = divmod(panel, self._columns)
        left = _LEFT + column * (self._width + _GAP)
        bottom = _BOTTOM + (self._rows - 1 - row) * (self._height + _TITLE)
        across = np.interp(np.atleast_1d(x), self._x, (left, left + self._width))
        up = np.interp(np.atleast_1d(y), self._y, (bottom, bottom + self._height))
        return np.column_stack([across, up])

    def lines(self, curves: Sequence[tuple[Any, Any]], **style: Any) -> None:
        """One (x, y) curve for each panel."""
        placed = [self.place(at, *curve) for at, curve in enumerate(curves)]
        self._axes.add_collection(LineCollection(placed, **style), autolim=False)

    def areas(self, outlines: Sequence[tuple[Any, Any]], **style: Any) -> None:
        placed = [self.place(at, *outline) for at, outline in enumerate(outlines)]
        self._axes.add_collection(PolyCollection(placed, linewidths=0, **style), autolim=False)

    def bars(self, edges: np.ndarray, heights: np.ndarray, **style: Any) -> None:
        """A row of heights for each panel."""
        inset = 0.04 * np.diff(edges)
        x = np.column_stack([edges[:-1] + inset, edges[1:] - inset]).repeat(2)
        self.areas([(x, np.outer(row, [0, 1, 1, 0]).ravel()) for row in heights], **style)

    def points(self, clouds: Sequence[tuple[Any, Any]], **style: Any) -> None:
        placed = [self.place(at, *cloud) for at, cloud in enumerate(clouds)]
        x, y = np.concatenate([np.empty((0, 2)), *placed]).T
        self._axes.plot(x, y, ".", markeredgewidth=0, rasterized=True, **style)

    def note(self, panel: int, text: str) -> None:
        corner = self.place(panel, self._x[1], self._y[0])[0] + (0, 0.04)
        self._text(corner, text, ha="right", size=6, color=GREY)

    def label(
        self, x: str, y: str, x_ticks: Mapping[float, str], y_ticks: Mapping[float, str]
    ) -> Figure:
        """Name the scales, and mark them along the left and bottom edges."""
        marks = []
        for panel in range(max(self._count - self._columns, 0), self._count):
            for value, text in x_ticks.items():
                point = self.place(panel, value, self._y[0])[0]
                marks.append([point, point - (0, 0.03)])
                align = {self._x[0]: "left", self._x[1]: "right"}.get(value, "center")
                self._text(point - (0, 0.04), text, ha=align, va="top", size=6)
        for panel in range(0, self._count, self._columns):
            for value, text in y_ticks.items():
                point = self.place(panel, self._x[0], value)[0]
                marks.append([point, point - (0.03, 0)])
                self._text(point - (0.05, 0), text, ha="right", va="center", size=6)
        self._axes.add_collection(LineCollection(marks, colors=GREY, linewidths=0.5), autolim=False)
        width, height = self.figure.get_size_inches()
        self._text(((width + _LEFT - _GAP) / 2, 0.08), x, ha="center")
        middle = (height + _BOTTOM - _TITLE) / 2
        self._text((0.14, middle), y, ha="center", va="center", rotation=90)
        return self.figure

    def _text(self, point: Any, text: str, **style: Any) -> None:
        self._axes.text(point[0], point[1], text, **style)
