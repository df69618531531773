"""Plots of the evidence for findings that a quantity's own rank histogram does not show."""

from collections.abc import Sequence

import numpy as np

from flatrank.analysis.findings import Finding, FindingKind
from flatrank.analysis.verdict import Assessment
from flatrank.reporting.diagnosis import get_predictor
from flatrank.reporting.panels import (
    Line,
    Panel,
    PanelPlot,
    Points,
    Scale,
    create_band,
    create_bars,
)
from flatrank.reporting.rank_plots import FRACTIONAL_RANK_SCALE
from flatrank.reporting.style import BAND, GREY, INK, RED
from flatrank.stats import bins

_MAX_PANEL_COUNT, _MAX_POINT_COUNT = 8, 500
_QUANTILE_LEVELS = (0.1, 0.5, 0.9)
_STATISTIC_LABELS = {"sum": "sum", "squares": "sum of squares", "products": "products with"}


def plot_associations(assessment: Assessment, findings: Sequence[Finding]) -> PanelPlot | None:
    """Plot ranks against the data feature or the estimate that they depend on."""
    assert assessment.test_results
    rejections = [
        (finding, kind)
        for finding in _select_quantities(findings)
        for kind, associations in reversed(assessment.test_results.associations.items())
        if associations.p_value[finding.index] <= assessment.study.alpha
    ]
    panels = []
    for finding, kind in rejections[:_MAX_PANEL_COUNT]:
        name, values, uniform_ranks = get_predictor(assessment, kind, finding.index)
        order = np.argsort(values, kind="stable")
        percentiles = 100 * (np.argsort(order) + 0.5) / len(order)
        groups = np.array_split(order, min(max(len(order) // 30, 2), 8, len(order)))
        centers = [percentiles[group].mean() for group in groups]
        curves = np.transpose([np.quantile(uniform_ranks[g], _QUANTILE_LEVELS) for g in groups])
        lines = [Line([0, 100], [level] * 2, INK) for level in _QUANTILE_LEVELS]
        lines += [Line(centers, curve, RED, 1.1) for curve in curves]
        points = Points(percentiles[:_MAX_POINT_COUNT], uniform_ranks[:_MAX_POINT_COUNT], GREY)
        subtitle = f"against {name}"
        panels.append(Panel(finding.name, True, lines=lines, points=[points], subtitle=subtitle))
    x_scale = Scale("Percentile of the predictor", (0, 100), {0: "0", 50: "50", 100: "100"})
    return PanelPlot(panels, x_scale, FRACTIONAL_RANK_SCALE, 0.8) if panels else None


def plot_pairs(assessment: Assessment, findings: Sequence[Finding]) -> PanelPlot | None:
    """Plot the ranks of two quantities against each other, for the truth and for one draw."""
    results, reference = assessment.test_results, assessment.test_input.reference
    assert results
    pairs = dict.fromkeys(
        tuple(sorted((finding.index, int(results.pairs.partner_index[finding.index]))))
        for finding in _select_quantities(findings)
        if results.pairs.p_value[finding.index] <= assessment.study.alpha
    )
    panels = []
    for first, second in list(pairs)[:_MAX_PANEL_COUNT]:
        x, y = assessment.uniform_ranks[:_MAX_POINT_COUNT, [first, second]].T
        points = [Points(x, y, RED)]
        columns = reference.quantity_indices.tolist() if reference else []
        if reference and first in columns and second in columns:
            selection = [columns.index(first), columns.index(second)]
            points.insert(0, Points(*reference.uniform_ranks[:_MAX_POINT_COUNT, selection].T))
        subtitle = f"against {assessment.names[first]}"
        panels.append(Panel(assessment.names[second], True, points=points, subtitle=subtitle))
    return PanelPlot(panels, FRACTIONAL_RANK_SCALE, FRACTIONAL_RANK_SCALE, 0.9) if panels else None


def plot_statistic_ranks(assessment: Assessment, findings: Sequence[Finding]) -> PanelPlot | None:
    """Plot rank histograms of the flagged sums over variables and terms of `log_lik`."""
    findings = [finding for finding in findings if finding.kind is not FindingKind.QUANTITY]
    labels, variable_ranks = assessment.variable_statistics
    bin_count = bins.choose_bin_count(assessment.max_rank)
    panels, y_max = [], 2.0
    for finding in findings[:_MAX_PANEL_COUNT]:
        if finding.kind is FindingKind.VARIABLE:
            label, ranks = labels[finding.index], variable_ranks[:, finding.index]
            subtitle = f"{_STATISTIC_LABELS[label.kind]} {label.other}"
        else:
            subtitle, ranks = "one observation", assessment.pointwise_ranks[:, finding.index]
        ranks = ranks[~np.isnan(ranks)]
        expected_count = len(ranks) / bin_count
        heights = bins.compute_histograms(ranks[:, None], bin_count)[0] / expected_count
        lower, upper = bins.compute_band(len(ranks), bin_count) / expected_count
        polygons = [
            create_band([0, 1], [lower] * 2, [upper] * 2, BAND),
            create_bars(np.linspace(0, 1, bin_count + 1), heights, RED),
        ]
        lines = [Line([0, 1], [1, 1], INK)]
        panels.append(Panel(finding.name, True, polygons, lines, subtitle=subtitle))
        y_max = max(y_max, np.ceil(heights.max()))
    y_scale = Scale("Count / expected", (0, y_max), {0: "0", 1: "1", y_max: f"{y_max:.0f}"})
    return PanelPlot(panels, FRACTIONAL_RANK_SCALE, y_scale, 0.8) if panels else None


def _select_quantities(findings: Sequence[Finding]) -> list[Finding]:
    return [f for f in findings if f.kind is FindingKind.QUANTITY and not f.is_redundant]
