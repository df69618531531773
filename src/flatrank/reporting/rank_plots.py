"""Figures of the ranks. `shown` lists positions among the tested quantities."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from flatrank.analysis.verdict import Assessment
from flatrank.core.types import JOINT_NAMES
from flatrank.reporting.panels import Panels
from flatrank.reporting.style import BAND, BLUE, GREY, INK, RED
from flatrank.stats import binomial, bins, ecdf

BAND_LEVEL = 0.01
PERCENTILES = np.array([1, 5, 10, 25, 50, 75, 90, 95, 99])


def titled(assessment: Assessment, shown: Sequence[int]) -> tuple[list[str], list[bool], list[str]]:
    """Titles, whether each is flagged, and colours."""
    titles = [assessment.names[at] for at in shown]
    flagged = [title in assessment.diagnoses for title in titles]
    return titles, flagged, [RED if flag else BLUE for flag in flagged]


def histograms(assessment: Assessment, shown: Sequence[int]) -> Figure:
    counts, ranks = assessment.bin_counts[list(shown)], assessment.max_rank + 1
    count = counts.shape[1]
    expected, (low, high) = assessment.count / count, bins.band(assessment.count, count)
    # One towering bin must not flatten all the other panels.
    top = max(1.15 * high, min(counts.max(initial=0), 3 * high), 1)
    titles, flagged, colours = titled(assessment, shown)
    panels = Panels(titles, (0, ranks), (0, top), flagged)
    panels.areas([([0, ranks, ranks, 0], [low, low, high, high])] * len(shown), facecolors=BAND)
    panels.bars(np.linspace(0, ranks, count + 1), counts, facecolors=colours, alpha=0.7)
    for level, colour in (low, GREY), (high, GREY), (expected, INK):
        panels.lines([([0, ranks], [level] * 2)] * len(shown), colors=colour, linewidths=0.5)
    y_ticks = {level: f"{level:,.0f}" for level in (0, expected, top)}
    y_ticks[top] += "+" if counts.max(initial=0) > top else ""
    x_ticks = {0.0: "0", ranks / 2: f"{ranks // 2}", ranks: f"{ranks - 1}"}
    return panels.label("Rank of the true value", "Simulations", x_ticks, y_ticks)


def ecdf_differences(assessment: Assessment, shown: Sequence[int]) -> Figure:
    total = max(assessment.count, 1)
    gamma = ecdf.gamma_distribution(total, ecdf.cell_count(assessment.max_rank))
    grid = np.concatenate([[0], gamma.grid, [1]])

    def difference(counts: np.ndarray) -> np.ndarray:
        return np.concatenate([[0], counts / total - gamma.grid, [0]])

    low, high = map(difference, gamma.band(BAND_LEVEL))
    below = ecdf.counts_below(assessment.uniform[:, list(shown)], gamma.cells)
    curves = [difference(counts) for counts in below]
    reach = 1.05 * max(np.abs(curve).max() for curve in (low, high, *curves))
    titles, flagged, colours = titled(assessment, shown)
    panels = Panels(titles, (0, 1), (-reach, reach), flagged)
    outline = np.append(grid, grid[::-1]), np.append(low, high[::-1])
    panels.areas([outline] * len(shown), facecolors=BAND)
    panels.lines([([0, 1], [0, 0])] * len(shown), colors=GREY, linewidths=0.4)
    panels.lines([(grid, curve) for curve in curves], colors=colours, linewidths=0.9)
    y_ticks = {-0.8 * reach: f"{-0.8 * reach:.2g}", 0: "0", 0.8 * reach: f"{0.8 * reach:.2g}"}
    return panels.label("Fractional rank", "ECDF - uniform", {0: "0", 0.5: "0.5", 1: "1"}, y_ticks)


def coverage(assessment: Assessment, shown: Sequence[int]) -> Figure:
    """How often central intervals hold the truth."""
    total, cells = max(assessment.count, 1), 20
    gamma = ecdf.gamma_distribution(total, cells)
    grid = np.concatenate([[0], gamma.grid, [1]])
    distance = np.abs(2 * assessment.uniform[:, list(shown)] - 1)
    rows = [*gamma.band(BAND_LEVEL), *ecdf.counts_below(distance, cells)]
    low, high, *curves = (np.concatenate([[0], row / total, [1]]) for row in rows)
    titles, flagged, colours = titled(assessment, shown)
    panels = Panels(titles, (0, 1), (0, 1), flagged, aspect=0.8)
    outline = np.append(grid, grid[::-1]), np.append(low, high[::-1])
    panels.areas([outline] * len(shown), facecolors=BAND)
    panels.lines([(grid, curve) for curve in curves], colors=colours, linewidths=0.9)
    for at, curve in enumerate(curves):
        panels.note(at, f"90% holds {curve[18]:.0%}")
    ticks = {0: "0", 0.5: "50%", 1: "100%"}
    return panels.label("Width of the central interval", "Holds the truth", ticks, ticks)


def bin_count_quantiles(assessment: Assessment) -> Figure:
    """All bin counts against the binomial that they should follow."""
    marginal = np.array([name not in JOINT_NAMES for name in assessment.names], dtype=bool)
    counts = assessment.bin_counts[marginal]
    figure = Figure(figsize=(3.8, 3.6))
    axes = figure.add_axes((0.17, 0.13, 0.79, 0.83))
    if counts.size:
        expected = binomial.quantile(PERCENTILES / 100, assessment.count, 1 / counts.shape[1])
        observed = np.percentile(counts, PERCENTILES, method="inverted_cdf")
        axes.axline((expected[4], expected[4]), slope=1, color=GREY, linewidth=0.7)
        axes.plot(expected, observed, "o", color=BLUE, markersize=4)
        for at, (percentile, x, y) in enumerate(zip(PERCENTILES, expected, observed, strict=True)):
            offset = {"xytext": (-17, 4) if at % 2 else (4, -8), "textcoords": "offset points"}
            axes.annotate(f"{percentile}%", (x, y), size=7, **offset)  # type: ignore[arg-type]
        axes.margins(0.12)
        axes.locator_params(nbins=5)
    axes.set(xlabel="Binomial quantile", ylabel="Quantile of the bin counts")
    return figure
