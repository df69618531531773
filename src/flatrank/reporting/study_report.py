"""Writes a study's results: its tables, figures, page and summary."""

from typing import Any

from flatrank.analysis.verdict import Assessment
from flatrank.core.files import write_json
from flatrank.core.types import Status
from flatrank.reporting.figures import save_figures_in_background, select_overview_indices
from flatrank.reporting.page import write_page
from flatrank.reporting.provenance import format_settings, read_sources, redact_command
from flatrank.reporting.summary import create_summary
from flatrank.storage.layout import ResultsDirectory
from flatrank.storage.manifest import RunManifest

_MAX_TABLE_ROW_COUNT = 200


def write_results(
    directory: ResultsDirectory,
    manifest: RunManifest,
    assessment: Assessment,
    process_count: int = 1,
) -> dict[str, Any]:
    """Write all result files and return the summary. summary.json, written last, marks success."""
    summary = create_summary(assessment, manifest)
    with save_figures_in_background(
        assessment, directory.figure_directory, process_count
    ) as images:
        from flatrank.reporting import export  # pandas loads while the figures are drawn

        quantities = export.write_tables(assessment, directory.root)
    records = assessment.records
    first_failures = {
        status: records.select_rows(records["status"] == status).select_rows(slice(1))
        for status in summary["simulations"]["statuses"]
        if status != Status.OK
    }
    write_page(
        directory.report_path,
        f"reporting/templates/{'models' if manifest.study.is_model_set else 'study'}.html",
        summary=summary,
        manifest=manifest,
        settings=format_settings(manifest.study),
        command=redact_command(manifest.command),
        sources=read_sources(directory, manifest),
        images=images,
        rows=quantities.head(_MAX_TABLE_ROW_COUNT).to_dict("records"),
        quantity_count=len(quantities),
        shows_all=len(select_overview_indices(assessment)) == len(assessment.names),
        bin_count=assessment.bin_counts.shape[1],
        first_failures=first_failures,
    )
    write_json(directory.summary_path, summary)
    return summary
