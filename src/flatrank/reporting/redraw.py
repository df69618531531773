"""Writes the results of a directory again from its batches."""

from typing import Any

from flatrank.analysis.directory import assess_directory
from flatrank.reporting.study_report import write_results
from flatrank.storage.layout import ResultsDirectory
from flatrank.storage.manifest import load_manifest


def redraw_results(directory: ResultsDirectory, process_count: int = 2) -> dict[str, Any]:
    """Write the tables, figures, page and summary, and return the summary."""
    manifest = load_manifest(directory)
    return write_results(directory, manifest, assess_directory(directory, manifest), process_count)
