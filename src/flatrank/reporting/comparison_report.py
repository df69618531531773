"""The text, the plot and the page that compare several studies."""

import itertools
import math
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from flatrank.analysis.model_assessment import ModelAssessment
from flatrank.analysis.verdict import Assessment
from flatrank.core.errors import InputError
from flatrank.core.files import write_csv
from flatrank.reporting.compact_grid import draw_compact_grid
from flatrank.reporting.comparison_tables import StudyComparison, compare_assessments
from flatrank.reporting.loaded_study import LoadedStudy
from flatrank.reporting.model_plots import plot_overlaid_reliability
from flatrank.reporting.page import write_page
from flatrank.reporting.panels import Line, Panel, PanelPlot, create_band
from flatrank.reporting.rank_plots import (
    FRACTIONAL_RANK_SCALE,
    compute_ecdf_differences,
    create_ecdf_scale,
)
from flatrank.reporting.style import BAND, save_figure, use_figure_style

PAGE_FILE, TABLE_FILE, _FIGURE_STEM = "comparison.html", "comparison.csv", "comparison-ecdf"
MAX_PANEL_COUNT = 12
_MAX_QUANTITY_COUNT = 100  # in the table of the page
# Okabe and Ito's palette, which readers with color vision deficiency can tell apart.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999933")
_PAGE_MARKER = b'<meta name="generator" content="flatrank compare">'


def compare_studies(
    studies: Sequence[LoadedStudy], labels: Sequence[str] | None
) -> StudyComparison:
    """Without `labels`, each study is labelled by its directory."""
    labels = labels or _create_labels([study.root for study in studies])
    if len(labels) != len(studies) or len(set(labels)) < len(labels):
        raise InputError(
            f"The {len(studies)} studies need {len(studies)} different labels, but got {labels}."
        )
    pairs = list(zip(labels, studies, strict=True))
    return compare_assessments(
        {label: study.assessment for label, study in pairs},
        {label: study.summary for label, study in pairs},
    )


def _create_labels(directories: list[Path]) -> list[str]:
    """Return the shortest distinct ends of the paths, or else numbered names."""
    paths = [Path(os.path.normpath(directory.absolute())) for directory in directories]
    for part_count in range(1, max((len(path.parts) for path in paths), default=0)):
        labels = [str(Path(*path.parts[-part_count:])) for path in paths]
        if len(set(labels)) == len(labels):
            return labels
    return [f"{path.name} ({number})" for number, path in enumerate(paths, 1)]


def assign_colors(labels: Sequence[str]) -> dict[str, str]:
    return dict(zip(labels, itertools.cycle(_COLORS)))


def plot_overlaid_curves(assessments: Mapping[str, Assessment], names: Sequence[str]) -> PanelPlot:
    """Plot ECDF differences, or the reliability curves of studies with `models`."""
    model_assessments = {k: a for k, a in assessments.items() if isinstance(a, ModelAssessment)}
    if model_assessments:
        return plot_overlaid_reliability(model_assessments, names, assign_colors(list(assessments)))
    return plot_overlaid_ecdfs(assessments, names)


def plot_overlaid_ecdfs(assessments: Mapping[str, Assessment], names: Sequence[str]) -> PanelPlot:
    """Plot one curve per study for each of `names`, over the band of the largest study.

    A smaller study has a wider band, which is outlined in its color.
    """
    colors, lines = assign_colors(list(assessments)), [[Line([0, 1], [0, 0])] for _ in names]
    max_count, max_difference = max(a.used_count for a in assessments.values()), 0.0
    for label, assessment in assessments.items():
        indices = [assessment.names.index(name) for name in names]
        grid, bounds, curves = compute_ecdf_differences(assessment, indices)
        outline = [Line(grid, bound, colors[label], width=0.25) for bound in bounds]
        if assessment.used_count == max_count:
            band, outline = create_band(grid, bounds[0], bounds[1], BAND), []
        max_difference = max(max_difference, np.abs(np.vstack([bounds, curves])).max())
        for panel_lines, curve in zip(lines, curves, strict=True):
            panel_lines += [*outline, Line(grid, curve, colors[label], width=0.9)]
    panels = [
        Panel(name, any(name in a.flagged_names for a in assessments.values()), [band], curves)
        for name, curves in zip(names, lines, strict=True)
    ]
    return PanelPlot(panels, FRACTIONAL_RANK_SCALE, create_ecdf_scale(max_difference), 0.8)


def format_comparison(comparison: StudyComparison, report_path: Path | None) -> str:
    """Return the table of studies as text for a terminal."""
    formats = {"unusable_fraction": "{:.0%}".format, "divergent_fraction": "{:.0%}".format}
    headings = {
        "study": "Study",
        "verdict": "Verdict",
        "flagged_count": "Flagged",
        "simulations_used": "Used",
        "unusable_fraction": "Unusable",
        "divergent_fraction": "Divergent",
        "seconds_per_simulation": "Seconds/simulation",
    }
    text = comparison.study_table[list(headings)].to_string(
        header=list(headings.values()),
        index=False,
        formatters=formats,
        float_format="{:.3g}".format,
        na_rep="",
    )
    return f"{text}\nReport: {report_path}" if report_path else text


def write_comparison(comparison: StudyComparison, directory: Path) -> Path:
    """Write the table, the figure and the page, and return the path of the page."""
    assessments, common_names = comparison.assessments, comparison.common_names
    table = comparison.quantity_table
    _check_no_foreign_files(directory)
    colors = assign_colors(list(assessments))
    with use_figure_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = draw_compact_grid(
            plot_overlaid_curves(assessments, common_names[:MAX_PANEL_COUNT])
        )
        _add_study_legend(figure, colors)
        image = save_figure(figure, directory, _FIGURE_STEM)
    groups = itertools.islice(table.groupby("quantity", sort=False), _MAX_QUANTITY_COUNT)
    write_page(
        directory / PAGE_FILE,
        "reporting/templates/comparison.html",
        studies=comparison.study_table.to_dict("records"),
        summaries=comparison.summaries,
        colors=colors,
        image=image,
        has_bayes_factors=comparison.has_bayes_factors,
        rows_by_quantity={name: rows.to_dict("records") for name, rows in groups},
        quantity_count=table["quantity"].nunique(),
        common_count=len(common_names),
        panel_count=min(len(common_names), MAX_PANEL_COUNT),
    )
    write_csv(directory / TABLE_FILE, table)
    return directory / PAGE_FILE


def _add_study_legend(figure: Figure, colors: Mapping[str, str]) -> None:
    """Add a legend in new space above the panels of a compact grid."""
    width, height = figure.get_size_inches()
    column_count = max(1, int(width / (0.6 + 0.07 * max(map(len, colors)))))
    legend_height = 0.1 + 0.18 * math.ceil(len(colors) / column_count)
    figure.set_size_inches(width, height + legend_height)
    figure.axes[0].set_position((0, 0, 1, height / (height + legend_height)))
    figure.legend(create_legend_handles(colors), colors, loc="upper center", ncols=column_count)


def create_legend_handles(colors: Mapping[str, str]) -> list[Line2D]:
    return [Line2D([], [], color=color) for color in colors.values()]


def _check_no_foreign_files(directory: Path) -> None:
    if directory.exists() and not directory.is_dir():
        raise InputError(f"--out must be a directory, but '{directory}' is a file.")
    page = directory / PAGE_FILE
    if page.is_file() and _PAGE_MARKER in page.read_bytes():
        return
    for name in PAGE_FILE, TABLE_FILE:
        if (directory / name).exists():
            raise InputError(
                f"{directory / name} was not written by flatrank compare, and would be "
                "overwritten. Choose another directory with --out."
            )
