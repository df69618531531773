"""Validates the arguments of `Calibration.plot` and `Comparison.plot`, and draws the plots."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from flatrank.analysis.model_assessment import ModelAssessment
from flatrank.analysis.verdict import Assessment
from flatrank.core.errors import InputError, format_truncated_list
from flatrank.reporting.figures import PLOT_FUNCTIONS, select_overview_indices
from flatrank.reporting.model_plots import MODEL_PLOT_FUNCTIONS
from flatrank.reporting.panels import PanelPlot
from flatrank.reporting.quantity_selection import find_requested_indices
from flatrank.reporting.subplots import draw_on_axes, draw_subplots

if TYPE_CHECKING:
    from flatrank.reporting.comparison_tables import StudyComparison

Quantities = str | Sequence[str] | None


def plot_quantities(
    assessment: Assessment, kind: str | None, quantities: Quantities, ax: Any
) -> Figure:
    if isinstance(assessment, ModelAssessment):
        return _plot_contrasts(assessment, kind or "reliability", quantities, ax)
    _check_kind(kind := kind or "ecdf", PLOT_FUNCTIONS)
    indices = find_requested_indices(assessment.names, quantities, "was not tested")
    if not indices and ax is None:
        indices = select_overview_indices(assessment)
    indices = indices or assessment.severity_order[: np.size(ax)].tolist()
    return _draw_plot(PLOT_FUNCTIONS[kind](assessment, indices), ax)


def plot_comparison(comparison: "StudyComparison", quantities: Quantities, ax: Any) -> Figure:
    from flatrank.reporting import comparison_report

    assessments, common_names = comparison.assessments, comparison.common_names
    indices = find_requested_indices(common_names, quantities, "was not tested in all studies")
    default_count = comparison_report.MAX_PANEL_COUNT if ax is None else np.size(ax)
    names = [common_names[index] for index in indices] or common_names[:default_count]
    figure = _draw_plot(comparison_report.plot_overlaid_curves(assessments, names), ax)
    colors = comparison_report.assign_colors(list(assessments))
    first_ax = figure.axes[0] if ax is None else np.ravel(ax)[0]
    handles = comparison_report.create_legend_handles(colors)
    for text in first_ax.legend(handles, colors, fontsize="x-small", frameon=False).get_texts():
        text.set_parse_math(False)
    return figure


def _plot_contrasts(
    assessment: ModelAssessment, kind: str, quantities: Quantities, ax: Any
) -> Figure:
    _check_kind(kind, MODEL_PLOT_FUNCTIONS)
    contrasts = assessment.sorted_contrasts
    indices = find_requested_indices([c.name for c in contrasts], quantities, "was not tested")
    selected = [contrasts[i] for i in indices] or contrasts[: None if ax is None else np.size(ax)]
    return _draw_plot(MODEL_PLOT_FUNCTIONS[kind](assessment, selected), ax)


def _check_kind(kind: str, valid_kinds: Collection[str]) -> None:
    if kind not in valid_kinds:
        raise InputError(f"kind must be one of {', '.join(valid_kinds)}, but is {kind!r}.")


def _draw_plot(plot: PanelPlot, ax: Any) -> Figure:
    if ax is None:
        return draw_subplots(plot)
    axes, panel_count = list(np.ravel(ax)), len(plot.panels)
    if len(axes) < max(panel_count, 1):
        names = format_truncated_list([panel.title for panel in plot.panels])
        raise InputError(
            f"ax has {len(axes)} Axes, but {panel_count} quantities need one each: {names}."
        )
    draw_on_axes(plot, axes[:panel_count])
    return axes[0].figure.figure  # the root figure, also for an Axes of a subfigure
