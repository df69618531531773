"""A pairs plot of one fit's draws, which marks the truth and the divergent transitions."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from flatrank.core.types import JOINT_NAMES
from flatrank.core.variables import get_root_name
from flatrank.reporting.style import BLUE, INK, RED

DEFAULT_QUANTITY_COUNT, MAX_QUANTITY_COUNT = 4, 8
_MAX_POINT_COUNT, _BIN_COUNT = 2000, 30
_MIN_RATIO_FOR_LOG_SCALE = 20  # of the largest to the smallest value of a positive quantity
_PANEL_INCHES, _MARGIN_INCHES = 1.6, 0.7
_POINTS: dict[str, Any] = {"linestyle": "", "marker": "o", "markeredgewidth": 0}
_DRAW_STYLE: dict[str, Any] = _POINTS | {
    "color": BLUE,
    "markersize": 2,
    "alpha": 0.4,
    "rasterized": True,
}
_DIVERGENCE_STYLE: dict[str, Any] = _POINTS | {"color": RED, "markersize": 3, "rasterized": True}
_TRUTH_STYLE: dict[str, Any] = _POINTS | {"color": INK, "marker": "X", "markersize": 9}


def select_pair_indices(
    names: Sequence[str], draws: np.ndarray, ess: np.ndarray, is_divergent: np.ndarray
) -> list[int]:
    """Return the rows of `draws`, of shape (quantity, draw), that are most useful to plot.

    These separate the divergent draws best or, without divergences, have the lowest ESS. Every
    variable gets one element before any gets a second, and sums such as `lp__` come last.
    """
    scores = -np.nan_to_num(ess, nan=np.inf)
    if is_divergent.any():
        fractional_ranks = draws.argsort(axis=1).argsort(axis=1) / draws.shape[1]
        scores = np.abs(fractional_ranks[:, is_divergent].mean(axis=1) - 0.5)
    is_plottable = np.isfinite(draws).all(axis=1) & (draws != draws[:, :1]).any(axis=1)
    element_counts, priorities = Counter[str](), {}
    for index in np.argsort(-scores, kind="stable").tolist():
        if is_plottable[index]:
            variable = get_root_name(names[index])
            priorities[index] = variable in JOINT_NAMES, element_counts[variable]
            element_counts[variable] += 1
    return sorted(sorted(priorities, key=priorities.__getitem__)[:DEFAULT_QUANTITY_COUNT])


def draw_pairs(
    names: Sequence[str], draws: np.ndarray, truth: np.ndarray, is_divergent: np.ndarray
) -> Figure:
    """Draw histograms on the diagonal and scatter plots below it. `draws` is (quantity, draw)."""
    size = max(len(names) * _PANEL_INCHES + _MARGIN_INCHES, 4)
    figure = Figure(figsize=(size, size))
    margin = _MARGIN_INCHES / size
    bounds: dict[str, Any] = {"left": margin, "bottom": margin, "right": 0.98, "top": 0.98}
    grid = figure.add_gridspec(len(names), len(names), wspace=0.1, hspace=0.1, **bounds)
    is_log = [_needs_log_scale(np.append(*pair)) for pair in zip(draws, truth, strict=True)]
    regular_draws = draws[:, ~is_divergent]
    regular_draws = regular_draws[:, :: max(1, -(-regular_draws.shape[1] // _MAX_POINT_COUNT))]
    diagonal: list[Axes] = []
    for row, name in enumerate(names):
        for column in range(row + 1):
            ax = figure.add_subplot(grid[row, column], sharex=(*diagonal, None)[column])
            if is_log[column]:
                ax.set_xscale("log")
                ax.xaxis.set_major_formatter("{x:g}")  # the default needs TeX parsing
            if row == column:
                diagonal.append(ax)
                _draw_histogram(ax, draws[row], truth[row], is_log[row])
            else:
                if is_log[row]:
                    ax.set_yscale("log")
                    ax.yaxis.set_major_formatter("{x:g}")
                pair = [column, row]
                ax.plot(*regular_draws[pair], **_DRAW_STYLE)
                ax.plot(*draws[pair][:, is_divergent], **_DIVERGENCE_STYLE)
                ax.plot(*truth[pair], **_TRUTH_STYLE)
            is_bottom = row == len(names) - 1
            ax.set(xlabel=names[column] if is_bottom else "", ylabel="" if column else name)
            ax.tick_params(labelbottom=is_bottom, labelleft=column == 0)
            ax.minorticks_off()
    divergence_label = f"Divergent ({is_divergent.sum():,} of {len(is_divergent):,})"
    styles = {"Draws": _DRAW_STYLE, divergence_label: _DIVERGENCE_STYLE, "Truth": _TRUTH_STYLE}
    handles = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(handles, styles, loc="upper right")
    return figure


def _needs_log_scale(values: np.ndarray) -> bool:
    values = values[np.isfinite(values)]
    return bool(values.size and 0 < _MIN_RATIO_FOR_LOG_SCALE * values.min() < values.max())


def _draw_histogram(ax: Axes, draws: np.ndarray, truth: float, is_log: bool) -> None:
    draws = draws[np.isfinite(draws)]
    counts, edges = np.histogram(np.log(draws) if is_log else draws, _BIN_COUNT)
    ax.stairs(counts, np.exp(edges) if is_log else edges, fill=True, color=BLUE, alpha=0.6)
    ax.axvline(truth, color=INK, linewidth=1.2)
    ax.yaxis.set_major_locator(NullLocator())
