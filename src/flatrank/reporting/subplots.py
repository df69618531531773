"""Draws a `PanelPlot` on ordinary matplotlib Axes, one per panel."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from flatrank.reporting.panels import POINT_STYLE, Panel, PanelPlot
from flatrank.reporting.style import GREY, use_figure_style

_PANEL_WIDTH_INCHES, _LABEL_INCHES = 2.4, 0.5


def draw_subplots(plot: PanelPlot) -> Figure:
    """Return a new figure whose `axes` are the panels of `plot`, in order."""
    row_count, column_count = plot.get_grid_shape()
    width = column_count * _PANEL_WIDTH_INCHES + _LABEL_INCHES
    height = row_count * (_PANEL_WIDTH_INCHES * plot.aspect_ratio + _LABEL_INCHES)
    with use_figure_style():
        figure = Figure(figsize=(width, height), layout="constrained")
        axes = [figure.add_subplot(row_count, column_count, i + 1) for i in range(len(plot.panels))]
        draw_on_axes(plot, axes)
        for index, ax in enumerate(axes):
            if index % column_count:
                ax.set_ylabel("")
    return figure


def draw_on_axes(plot: PanelPlot, axes: Sequence[Axes]) -> None:
    """Draw panel `i` on `axes[i]`. The view grows beyond the plot's limits to show all data."""
    for panel, ax in zip(plot.panels, axes, strict=True):
        _draw_panel(panel, ax)
        x_limits, y_limits = panel.limits or plot.x.limits, panel.limits or plot.y.limits
        ax.update_datalim(list(zip(x_limits, y_limits, strict=True)))
        ax.margins(0.02)
        ax.set(xlabel=plot.x.label, ylabel=plot.y.label)


def _draw_panel(panel: Panel, ax: Axes) -> None:
    ax.set_title(panel.title, color=panel.title_color, parse_math=False)
    for polygon in panel.polygons:
        ax.fill(polygon.x, polygon.y, color=polygon.color, alpha=polygon.alpha, linewidth=0)
    for line in panel.lines:
        ax.plot(line.x, line.y, color=line.color, linewidth=line.width)
    for points in panel.points:
        ax.plot(points.x, points.y, color=points.color, **POINT_STYLE)  # type: ignore[arg-type]
    if panel.annotation:
        ax.text(0.98, 0.03, panel.annotation, transform=ax.transAxes, ha="right", color=GREY)
