"""Writing a fit's tables, figures and page."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from flatrank import __version__
from flatrank.core.files import write_csv
from flatrank.regression.fitted import FittedModel
from flatrank.regression.report.common_sections import SectionBuilder
from flatrank.regression.report.rank_sections import build_cross_validation_section
from flatrank.regression.report.section import Section
from flatrank.regression.report.selection_sections import (
    build_selection_section,
    build_singular_value_section,
)
from flatrank.reporting.page import write_page
from flatrank.reporting.style import save_figure, use_figure_style

ROWS_ON_PAGE = 200


def write_report(model: FittedModel, x: np.ndarray, y: pd.DataFrame, directory: Path) -> None:
    """Write the report of the standardised design matrix `x` and the outcomes `y`."""
    builder = SectionBuilder(model, x, y)
    with use_figure_style(), warnings.catch_warnings():
        # The figures' font lacks some scripts; the tables beside them show every name.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        sections = [
            *build_model_sections(model),
            builder.build_importance_section(),
            builder.build_coefficients_section(),
            builder.build_factors_section(),
            builder.build_outcomes_section(),
            builder.build_checks_section(),
            builder.build_outliers_section(),
        ]
        rendered_sections = [_write_section(section, directory) for section in sections]
    write_page(
        directory / "report.html",
        "regression/report/templates/fit.html",
        model=model,
        rows=len(y),
        source=y.attrs.get("source"),
        notes=model.input_metadata.notes if model.input_metadata else [],
        sections=rendered_sections,
        version=__version__,
    )


def build_model_sections(model: FittedModel) -> list[Section]:
    """Return the sections that differ between models."""
    if model.selection is None:
        return [build_cross_validation_section(model)]
    return [
        build_selection_section(model, model.selection),
        build_singular_value_section(model, model.selection),
    ]


def _write_section(section: Section, directory: Path) -> dict[str, Any]:
    context: dict[str, Any] = {"section": section, "image": None, "rows": []}
    if section.figure is not None:
        context["image"] = save_figure(section.figure, directory / "figures", section.name)
    if (table := section.table) is not None:
        write_csv(directory / f"{section.name}.csv", table)
        context["numeric"] = [dtype.kind in "iuf" for dtype in table.dtypes]
        head = table.head(ROWS_ON_PAGE).itertuples(index=False)
        context["rows"] = [[_format_cell(value) for value in row] for row in head]
    return context


def _format_cell(value: Any) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    return f"{value:,.0f}" if 1e3 <= abs(float(value)) < 1e9 else f"{value:.3g}"
