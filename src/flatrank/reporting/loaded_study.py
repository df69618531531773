"""A results directory, read into memory so that later changes to its files have no effect."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flatrank.core.files import read_json
from flatrank.storage.batches import read_records
from flatrank.storage.layout import ResultsDirectory, check_format
from flatrank.storage.manifest import load_manifest

if TYPE_CHECKING:
    from flatrank.analysis.verdict import Assessment


class LoadedStudy:
    """`summary` is the stored one if the study has ended, and is computed otherwise."""

    def __init__(self, root: Path) -> None:
        self.root, directory = root, ResultsDirectory(root)
        self.manifest = load_manifest(directory)
        path = directory.summary_path
        self.summary: dict[str, Any] = read_json(path) if path.exists() else {}
        check_format(self.summary.get("format", 0), path)
        self._records = read_records(directory.get_batch_directory(self.manifest.config_hash))
        self.has_stored_results = self.summary.get("ending", "running") != "running"
        if not self.has_stored_results:
            from flatrank.reporting.summary import create_summary

            self.summary = create_summary(self.assessment, self.manifest)

    @cached_property
    def assessment(self) -> "Assessment":
        from flatrank.analysis.directory import assess_stored_records  # slow to import

        return assess_stored_records(self.manifest, self._records)
