"""Selects the figures of a report and their quantities, and saves them in parallel."""

import multiprocessing
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from flatrank.analysis.model_assessment import ModelAssessment
from flatrank.analysis.verdict import Assessment
from flatrank.core.types import Status
from flatrank.core.variables import get_root_name
from flatrank.reporting import evidence_plots, rank_plots, recovery_plots
from flatrank.reporting.compact_grid import draw_compact_grid
from flatrank.reporting.model_plots import plan_model_figures
from flatrank.reporting.panels import PanelPlot
from flatrank.reporting.style import save_figure, use_figure_style

FigureFactory = Callable[[], Figure | None]

MAX_PANEL_COUNT = 48
_OVERVIEW_PANEL_COUNT, _DETAIL_PANEL_COUNT = 24, 8
# Matches every file that a report can write. Any other file in figures/ is the user's.
_GENERATED_FILE_PATTERN = re.compile(
    r"(histograms(-\d+)?|ecdf|bin-counts|coverage|recovery|contraction|unusable|divergent"
    r"|associations|pairs|statistics|reliability)"
    r"\.(png|pdf)"
)
# The keys are the values of `kind` in `Calibration.plot`.
PLOT_FUNCTIONS: dict[str, Callable[[Assessment, Sequence[int]], PanelPlot]] = {
    "histograms": rank_plots.plot_rank_histograms,
    "ecdf": rank_plots.plot_ecdf_differences,
    "coverage": rank_plots.plot_coverage,
    "recovery": recovery_plots.plot_recovery,
    "contraction": recovery_plots.plot_contraction,
}
_worker_factories: dict[str, FigureFactory] = {}


def find_quantity_indices(assessment: Assessment, requested_names: Sequence[str]) -> list[int]:
    """Return the indices of the tested quantities that match variable or element names.

    A term of `log_lik` matches their sum.
    """
    return [
        index
        for requested_name in requested_names
        for index, name in enumerate(assessment.names)
        if requested_name in (name, get_root_name(name))
        or name == get_root_name(requested_name) == "log_lik"
    ]


def select_overview_indices(assessment: Assessment) -> list[int]:
    """Return all tested quantities, flagged ones first, or only the worst if there are many."""
    indices, flagged_count = assessment.severity_order.tolist(), assessment.is_flagged.sum()
    if len(indices) > MAX_PANEL_COUNT:
        return indices[:_OVERVIEW_PANEL_COUNT]
    return indices[:flagged_count] + sorted(indices[flagged_count:])


def plan_figures(assessment: Assessment) -> dict[str, FigureFactory]:
    """Return a function that draws each figure of the report, by file stem."""
    if isinstance(assessment, ModelAssessment):
        return plan_model_figures(assessment)
    factories: dict[str, FigureFactory] = {}

    def add_figure(
        name: str, plot_function: Callable[..., PanelPlot | None], selection: Any
    ) -> None:
        def draw_figure() -> Figure | None:
            plot = plot_function(assessment, selection)
            return draw_compact_grid(plot) if plot else None

        factories[name] = draw_figure

    for kind in "histograms", "ecdf":
        add_figure(kind, PLOT_FUNCTIONS[kind], select_overview_indices(assessment))
    for number, variables in enumerate(assessment.study.report.histograms, 1):
        if indices := find_quantity_indices(assessment, variables)[:MAX_PANEL_COUNT]:
            add_figure(f"histograms-{number}", rank_plots.plot_rank_histograms, indices)
    if findings := assessment.findings:
        add_figure("associations", evidence_plots.plot_associations, findings)
        add_figure("pairs", evidence_plots.plot_pairs, findings)
        add_figure("statistics", evidence_plots.plot_statistic_ranks, findings)
    records = assessment.records
    if indices := assessment.severity_order[:_DETAIL_PANEL_COUNT].tolist():
        has_draws = records["draws"].any()
        for kind in ["coverage", "recovery", "contraction"] if has_draws else ["coverage"]:
            add_figure(kind, PLOT_FUNCTIONS[kind], indices)
    factories["bin-counts"] = partial(rank_plots.draw_bin_count_quantiles, assessment)
    masks = {"unusable": records["status"] != Status.OK, "divergent": records["divergences"] > 0}
    for name, mask in masks.items():
        if mask.any():
            add_figure(name, recovery_plots.plot_prior_percentiles, mask)
    return factories


@contextmanager
def save_figures_in_background(
    assessment: Assessment, directory: Path, process_count: int
) -> Iterator[dict[str, str]]:
    """Save the figures while the block runs. On exit, the yielded dict has their data URIs."""
    factories, images = plan_figures(assessment), dict[str, str]()
    # A forked process inherits the assessment, so only names and images are pickled.
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(
        process_count, context, _worker_factories.update, (factories,)
    ) as pool:
        data_uris = pool.map(partial(_draw_and_save, directory), factories)
        yield images
        images.update((name, uri) for name, uri in zip(factories, data_uris, strict=True) if uri)
    for file in directory.iterdir():
        if _GENERATED_FILE_PATTERN.fullmatch(file.name) and file.stem not in images:
            file.unlink()


def _draw_and_save(directory: Path, name: str) -> str | None:
    with use_figure_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = _worker_factories[name]()
        return save_figure(figure, directory, name) if figure else None
