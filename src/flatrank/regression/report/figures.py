"""The figures of a fit's report. Callers draw them under `use_figure_style`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from flatrank.reporting.style import BLUE, GREY, RED

MAX_PANELS = 12
_MAX_COLUMN_COUNT = 4
_LABEL_LENGTH = 36
_MAX_POINTS = 1500


def truncate_label(name: str, max_length: int = _LABEL_LENGTH) -> str:
    return (
        name
        if len(name) <= max_length
        else f"{name[: max_length // 2]}…{name[1 - max_length // 2 :]}"
    )


def create_panels(panel_count: int, height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    column_count = 3 if panel_count in (5, 6, 9) else min(panel_count, _MAX_COLUMN_COUNT)
    row_count = -(-panel_count // column_count)
    figure = Figure((min(9, 3 + 2 * column_count), row_count * height), layout="constrained")
    grid = figure.subplots(row_count, column_count, squeeze=False, **options).ravel()
    for unused_axes in grid[panel_count:]:
        unused_axes.remove()
    return figure, list(grid[:panel_count])


def draw_intervals(axes: Axes, names: Sequence[str], values: np.ndarray) -> None:
    """Draw `values`, which stacks estimates and bounds. Intervals that contain zero are grey."""
    estimate, lower, upper = values
    colours = [BLUE if excludes_zero else GREY for excludes_zero in (lower > 0) | (upper < 0)]
    positions = np.arange(len(names))
    axes.axvline(0, color=GREY, linewidth=0.5)
    axes.hlines(positions, lower, upper, colors=colours, linewidth=1.3)
    axes.scatter(estimate, positions, s=11, c=colours, zorder=3)
    axes.set_yticks(positions, [truncate_label(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(4))


def plot_interval_panels(
    titles: Sequence[str], names: Sequence[str], values: np.ndarray, label: str
) -> Figure:
    """A panel for each title, from values shaped (3, names, titles)."""
    figure, grid = create_panels(len(titles), 0.9 + 0.16 * len(names), sharey=True, sharex=True)
    for index, (axes, title) in enumerate(zip(grid, titles, strict=True)):
        draw_intervals(axes, names, values[..., index])
        axes.set_title(truncate_label(title, 28))
    figure.supxlabel(label, fontsize=8)
    return figure


def plot_factor_panels(
    shares: np.ndarray, sides: Sequence[tuple[str, Sequence[str], np.ndarray]]
) -> Figure:
    """A row for each factor, and for each side (title, names, values) its largest entries."""
    entry_count = min(8, max(len(names) for _, names, _ in sides))
    figure = Figure((9, len(shares) * (0.8 + 0.16 * entry_count)), layout="constrained")
    for factor, row in enumerate(figure.subplots(len(shares), len(sides), squeeze=False)):
        for axes, (title, names, values) in zip(row, sides, strict=True):
            top_indices = np.argsort(-np.abs(values[0, :, factor]))[:entry_count]
            draw_intervals(
                axes, [names[index] for index in top_indices], values[:, top_indices, factor]
            )
            axes.set_title(f"Factor {factor + 1} ({shares[factor]:.0%}): {title}")
    return figure


def plot_observed_against_fitted(
    names: Sequence[str], observed: np.ndarray, fitted: np.ndarray, outlying: np.ndarray
) -> Figure:
    figure, grid = create_panels(len(names), 2.3)
    step = -(-len(observed) // _MAX_POINTS)
    for index, (axes, name) in enumerate(zip(grid, names, strict=True)):
        x, y, is_outlier = fitted[:, index], observed[:, index], outlying[:, index]
        axes.plot(x[::step], y[::step], ".", color=BLUE, markersize=4, alpha=0.5, mew=0)
        axes.plot(x[is_outlier], y[is_outlier], ".", color=RED, markersize=5)
        limits = [x.min(), x.max()]
        axes.plot(limits, limits, color=GREY, linewidth=0.8)
        axes.locator_params(nbins=4)
        axes.set_title(truncate_label(name, 28))
    figure.supxlabel("Fitted", fontsize=8)
    figure.supylabel("Observed", fontsize=8)
    return figure
