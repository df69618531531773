"""Draws a `PanelPlot` for the report, with all panels on one hidden Axes.

Creating an Axes and laying out its ticks dominates the cost of a small plot, so this is several
times faster than `subplots`. Lengths are in inches.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from flatrank.reporting.panels import POINT_STYLE, Limits, Panel, PanelPlot
from flatrank.reporting.style import GREY

_PAGE_WIDTH, _MAX_PANEL_WIDTH = 7.2, 2.2
_LEFT_MARGIN, _BOTTOM_MARGIN, _COLUMN_GAP, _TITLE_HEIGHT = 0.6, 0.42, 0.14, 0.24
_TICK_LENGTH, _SUBTITLE_HEIGHT = 0.03, 0.12
_TITLE_CHARACTERS_PER_INCH = 14


@dataclass(frozen=True)
class _Viewport:
    """The rectangle of one panel, in data coordinates and in figure coordinates."""

    x_limits: Limits
    y_limits: Limits
    left: float
    right: float
    bottom: float
    top: float

    def transform_points(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """Return figure coordinates of shape (point, 2), clipped to the rectangle."""
        figure_x = np.interp(np.atleast_1d(x), self.x_limits, (self.left, self.right))
        figure_y = np.interp(np.atleast_1d(y), self.y_limits, (self.bottom, self.top))
        return np.column_stack([figure_x, figure_y])


def draw_compact_grid(plot: PanelPlot) -> Figure:
    row_count, column_count = plot.get_grid_shape()
    panel_width = min((_PAGE_WIDTH - _LEFT_MARGIN) / column_count - _COLUMN_GAP, _MAX_PANEL_WIDTH)
    panel_height = plot.aspect_ratio * panel_width
    title_height = _TITLE_HEIGHT + _SUBTITLE_HEIGHT * any(panel.subtitle for panel in plot.panels)
    width = _LEFT_MARGIN + column_count * (panel_width + _COLUMN_GAP)
    height = _BOTTOM_MARGIN + row_count * (panel_height + title_height)
    figure = Figure(figsize=(width, height))
    ax = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    ax.set_axis_off()
    viewports = []
    for index, panel in enumerate(plot.panels):
        row, column = divmod(index, column_count)
        left = _LEFT_MARGIN + column * (panel_width + _COLUMN_GAP)
        bottom = _BOTTOM_MARGIN + (row_count - 1 - row) * (panel_height + title_height)
        limits = panel.limits or plot.x.limits, panel.limits or plot.y.limits
        viewports.append(
            _Viewport(*limits, left, left + panel_width, bottom, bottom + panel_height)
        )
        _draw_panel_text(ax, panel, viewports[-1])
    _draw_layers(ax, plot, viewports)
    _draw_axis_lines(ax, plot, viewports, column_count)
    ax.text((width + _LEFT_MARGIN - _COLUMN_GAP) / 2, 0.08, plot.x.label, ha="center")
    y_center = (height + _BOTTOM_MARGIN - title_height) / 2
    ax.text(0.14, y_center, plot.y.label, ha="center", va="center", rotation=90)
    return figure


def _draw_panel_text(ax: Axes, panel: Panel, viewport: _Viewport) -> None:
    max_length = int(_TITLE_CHARACTERS_PER_INCH * (viewport.right - viewport.left))
    y = viewport.top + 0.05
    if panel.subtitle:
        ax.text(viewport.left, y, _shorten_text(panel.subtitle, max_length * 4 // 3), size=6)
        y += _SUBTITLE_HEIGHT
    ax.text(viewport.left, y, _shorten_text(panel.title, max_length), color=panel.title_color)
    # A panel with its own limits has no ticks, so its range is written out.
    range_text = "{:.3g} to {:.3g}".format(*panel.limits) if panel.limits else ""
    if annotation := panel.annotation or range_text:
        ax.text(viewport.right, viewport.bottom + 0.04, annotation, ha="right", size=6, color=GREY)


def _shorten_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 8]}…{text[-7:]}"


def _draw_layers(ax: Axes, plot: PanelPlot, viewports: list[_Viewport]) -> None:
    """Draw the polygons, lines and points of all panels, with one artist for each type."""
    polygons, face_colors, lines, line_colors, line_widths = [], [], [], [], []
    points_by_color = defaultdict(list)
    for panel, viewport in zip(plot.panels, viewports, strict=True):
        for polygon in panel.polygons:
            polygons.append(viewport.transform_points(polygon.x, polygon.y))
            face_colors.append(to_rgba(polygon.color, polygon.alpha))
        for line in panel.lines:
            lines.append(viewport.transform_points(line.x, line.y))
            line_colors.append(line.color)
            line_widths.append(line.width)
        for points in panel.points:
            points_by_color[points.color].append(viewport.transform_points(points.x, points.y))
    if polygons:
        collection = PolyCollection(polygons, facecolors=face_colors, linewidths=0)
        ax.add_collection(collection, autolim=False)
    if lines:
        _add_lines(ax, lines, colors=line_colors, linewidths=line_widths)
    for color, coordinates in points_by_color.items():
        x, y = np.concatenate(coordinates).T
        ax.plot(x, y, color=color, rasterized=True, **POINT_STYLE)  # type: ignore[arg-type]


def _draw_axis_lines(
    ax: Axes, plot: PanelPlot, viewports: list[_Viewport], column_count: int
) -> None:
    """Draw every panel's left and bottom spines, and ticks along the edges of the grid."""
    segments = [[(v.left, v.top), (v.left, v.bottom), (v.right, v.bottom)] for v in viewports]
    for viewport in viewports[-column_count:]:
        for value, label in plot.x.ticks.items():
            x, y = viewport.transform_points(value, viewport.y_limits[0])[0]
            segments.append([(x, y), (x, y - _TICK_LENGTH)])
            alignment = {plot.x.limits[0]: "left", plot.x.limits[1]: "right"}.get(value, "center")
            ax.text(x, y - 0.04, label, ha=alignment, va="top", size=6)
    for viewport in viewports[::column_count]:
        for value, label in plot.y.ticks.items():
            x, y = viewport.transform_points(viewport.x_limits[0], value)[0]
            segments.append([(x, y), (x - _TICK_LENGTH, y)])
            ax.text(x - 0.05, y, label, ha="right", va="center", size=6)
    _add_lines(ax, segments, colors=GREY, linewidths=0.5)


def _add_lines(ax: Axes, lines: list[Any], **style: Any) -> None:
    ax.add_collection(LineCollection(lines, **style), autolim=False)
