"""Plots of a `models` study, with one panel for each Bayes factor."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from flatrank.analysis.model_assessment import Contrast, ModelAssessment
from flatrank.core.random_streams import Stream, create_rng
from flatrank.reporting.panels import Line, Panel, PanelPlot, Scale, create_band, create_bars
from flatrank.reporting.style import BAND, BLUE, GREY, INK, RED
from flatrank.reporting.subplots import draw_subplots
from flatrank.stats.reliability import ReliabilityCurve

BAND_LEVEL = 0.05
PROBABILITY_SCALE = Scale("Posterior probability", (0, 1), {0: "0", 0.5: "0.5", 1: "1"})
FREQUENCY_SCALE = Scale("Frequency of being the true model", (0, 1), PROBABILITY_SCALE.ticks)
DIAGONAL = Line([0, 1], [0, 1], INK)
_BIN_COUNT, _MAX_GROUP_COUNT, _MIN_GROUP_SIZE = 20, 8, 30
_MIN_HALF_WIDTH = 0.01  # of a curve, so that a constant probability is visible
_FIGURE_SCALE = 1.25


def _create_reliability_line(contrast: Contrast, color: str) -> tuple[Line, ReliabilityCurve]:
    curve = ReliabilityCurve(contrast.inputs.probabilities, contrast.inputs.is_true)
    x = curve.probabilities
    if np.ptp(x) < 2 * _MIN_HALF_WIDTH:
        x = np.linspace(x[0] - _MIN_HALF_WIDTH, x[-1] + _MIN_HALF_WIDTH, max(len(x), 2))
    return Line(x, np.broadcast_to(curve.frequencies, x.shape), color, 1.3), curve


def plot_reliability(assessment: ModelAssessment, contrasts: Sequence[Contrast]) -> PanelPlot:
    panels = []
    for contrast in contrasts:
        is_flagged = bool(contrast.rejected_kinds)
        line, curve = _create_reliability_line(contrast, RED if is_flagged else BLUE)
        limits = curve.compute_band(BAND_LEVEL, create_rng(contrast.seed, Stream.RESAMPLING, 1))
        lower, upper = np.broadcast_to(limits, (2, np.size(line.x)))
        band = create_band(line.x, lower, upper, BAND)
        panels.append(Panel(contrast.name, is_flagged, [band], [DIAGONAL, line]))
    return PanelPlot(panels, PROBABILITY_SCALE, FREQUENCY_SCALE, 0.85)


def plot_overlaid_reliability(
    assessments: Mapping[str, ModelAssessment], names: Sequence[str], colors: Mapping[str, str]
) -> PanelPlot:
    """Plot one curve per study for each of the Bayes factors `names`."""
    panels = []
    for name in names:
        contrasts = {k: a.contrasts[a.tested_names.index(name)] for k, a in assessments.items()}
        lines = [_create_reliability_line(c, colors[label])[0] for label, c in contrasts.items()]
        is_flagged = any(contrast.rejected_kinds for contrast in contrasts.values())
        panels.append(Panel(name, is_flagged, lines=[DIAGONAL, *lines]))
    return PanelPlot(panels, PROBABILITY_SCALE, FREQUENCY_SCALE, 0.85)


def plot_probability_histograms(
    assessment: ModelAssessment, contrasts: Sequence[Contrast]
) -> PanelPlot:
    """Plot the probabilities of all simulations, and in front of them those of the true model."""
    edges, panels, max_count = np.linspace(0, 1, _BIN_COUNT + 1), [], 1
    for contrast in contrasts:
        probabilities, is_true = contrast.inputs.probabilities, contrast.inputs.is_true
        counts, true_counts = (
            np.histogram(x, edges)[0] for x in (probabilities, probabilities[is_true])
        )
        bars = [create_bars(edges, counts, GREY), create_bars(edges, true_counts, BLUE)]
        panels.append(Panel(contrast.name, bool(contrast.rejected_kinds), bars))
        max_count = max(max_count, int(counts.max()))
    return PanelPlot(panels, PROBABILITY_SCALE, Scale("Simulations", (0, max_count)))


def plot_data_associations(assessment: ModelAssessment, contrasts: Sequence[Contrast]) -> PanelPlot:
    """Plot the mean probability and the frequency against the feature that best separates them."""
    (names, data), panels = assessment.data_features, []
    for contrast in contrasts:
        association = contrast.corrected.results.association
        assert data and association
        values = data.values[:, association.feature_index]
        rows = data.row_indices[np.argsort(values, kind="stable")[: (~np.isnan(values)).sum()]]
        group_count = min(max(len(rows) // _MIN_GROUP_SIZE, 2), _MAX_GROUP_COUNT)
        groups = np.array_split(rows, group_count)
        centers = 100 * (np.arange(group_count) + 0.5) / group_count
        lines = [
            Line(centers, [series[group].mean() for group in groups], color, 1.3)
            for series, color in (
                (contrast.inputs.probabilities, INK),
                (contrast.inputs.is_true, RED),
            )
        ]
        title = f"{contrast.name}\nagainst {names[association.feature_index]}"
        panels.append(Panel(title, True, lines=lines))
    return PanelPlot(panels, Scale("Percentile of the feature", (0, 100)), FREQUENCY_SCALE, 0.95)


# The keys are the values of `kind` in `Calibration.plot`.
MODEL_PLOT_FUNCTIONS = {"reliability": plot_reliability, "histograms": plot_probability_histograms}


def plan_model_figures(assessment: ModelAssessment) -> dict[str, Callable[[], Figure | None]]:
    """Return a function that draws each figure of the report, by file stem."""

    def draw_figure(plot_function: Callable[..., PanelPlot], contrasts: list[Contrast]) -> Figure:
        figure = draw_subplots(plot_function(assessment, contrasts))
        figure.set_size_inches(*figure.get_size_inches() * _FIGURE_SCALE)
        return figure

    contrasts = assessment.sorted_contrasts
    plots = {name: (function, contrasts) for name, function in MODEL_PLOT_FUNCTIONS.items()}
    if flagged := [c for c in contrasts if "data" in c.other_error_kinds]:
        plots["associations"] = plot_data_associations, flagged
    return {name: partial(draw_figure, *arguments) for name, arguments in plots.items()}
