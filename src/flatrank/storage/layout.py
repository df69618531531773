"""The paths within a results directory."""

from dataclasses import dataclass
from pathlib import Path

from flatrank.core.errors import InputError

FORMAT = 2
RESULT_FILES = ("summary.json", "ranks.parquet", "quantities.csv", "simulations.csv", "report.html")
_RESERVED_NAMES = (*RESULT_FILES, "run.json", "figures", "batches", "inputs", "logs", "replay")


def check_format(stored_format: int, source: Path) -> None:
    if stored_format > FORMAT:
        raise InputError(
            f"{source} is in results format {stored_format}, and this flatrank reads up to "
            f"{FORMAT}. Upgrade flatrank to open it."
        )


@dataclass(frozen=True)
class ResultsDirectory:
    root: Path

    @property
    def manifest_path(self) -> Path:
        return self.root / "run.json"

    @property
    def summary_path(self) -> Path:
        return self.root / "summary.json"

    @property
    def report_path(self) -> Path:
        return self.root / "report.html"

    @property
    def figure_directory(self) -> Path:
        return self.root / "figures"

    @property
    def state_directory(self) -> Path:
        """Holds the state of a run in progress, which is not needed afterwards."""
        return self.root / ".flatrank"

    def get_snapshot_directory(self, config_hash: str) -> Path:
        return self.root / "inputs" / config_hash

    def get_batch_directory(self, config_hash: str) -> Path:
        return self.root / "batches" / config_hash

    def get_batch_path(self, config_hash: str, first_index: int, last_index: int) -> Path:
        return self.get_batch_directory(config_hash) / f"{first_index}-{last_index}.parquet"

    def remove_results(self) -> None:
        """Remove the files that are computed from the batches."""
        for name in RESULT_FILES:
            (self.root / name).unlink(missing_ok=True)

    def create_directories(self) -> None:
        self.check_no_foreign_files()
        self.state_directory.mkdir(parents=True, exist_ok=True)

    def check_no_foreign_files(self) -> None:
        """Raise `InputError` if results would overwrite a file that flatrank did not write."""
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"--out must be a directory, but '{self.root}' is a file.")
        if not self._has_manifest():
            for name in _RESERVED_NAMES:
                if (self.root / name).exists():
                    raise InputError(
                        f"{self.root / name} was not written by a flatrank study, and results "
                        "would overwrite or mix with it. Choose another directory with --out."
                    )

    def _has_manifest(self) -> bool:
        if not self.manifest_path.is_file():
            return False
        return self.state_directory.is_dir() or b'"flatrank":' in self.manifest_path.read_bytes()
