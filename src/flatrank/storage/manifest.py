"""run.json: the study that a results directory was last asked to compute, and its inputs."""

from dataclasses import dataclass, field, replace
from typing import Any

from flatrank.core.config import Study
from flatrank.core.errors import InputError
from flatrank.core.files import read_json, write_json
from flatrank.storage.layout import FORMAT, ResultsDirectory, check_format
from flatrank.study.serialization import deserialize_study, serialize_study


@dataclass(frozen=True)
class RunManifest:
    config_hash: str
    study: Study  # its references are relative to the snapshot directory
    file_hashes: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    command: str = ""
    available_count: int | None = None  # number of precomputed simulations
    is_imported: bool = False  # the ranks or draws come from another tool
    notes: tuple[str, ...] = ()  # sentences for the verdict, such as why the engine changed

    def get_snapshot_study(self, directory: ResultsDirectory) -> Study:
        """Return the study with absolute references to the snapshot of its files."""
        snapshot = directory.get_snapshot_directory(self.config_hash).absolute()
        return self.study.map_references(lambda _, reference: str(snapshot / reference))

    def has_same_results_as(self, other: "RunManifest") -> bool:
        is_same_study = self.study == replace(other.study, batch_size=self.study.batch_size)
        is_same_hash = self.config_hash == other.config_hash
        return is_same_study and is_same_hash and self.versions == other.versions


def serialize_manifest(manifest: RunManifest) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "key": manifest.config_hash,
        "study": serialize_study(manifest.study),
        "hashes": manifest.file_hashes,
        "versions": manifest.versions,
        "command": manifest.command,
        "available": manifest.available_count,
        "imported": manifest.is_imported,
        "notes": manifest.notes,
    }


def deserialize_manifest(stored: dict[str, Any]) -> RunManifest:
    return RunManifest(
        config_hash=stored["key"],
        study=deserialize_study(stored["study"]),
        file_hashes=stored["hashes"],
        versions=stored["versions"],
        command=stored["command"],
        available_count=stored["available"],
        is_imported=stored["imported"],
        notes=tuple(stored.get("notes", ())),
    )


def save_manifest(manifest: RunManifest, directory: ResultsDirectory) -> None:
    write_json(directory.manifest_path, serialize_manifest(manifest))


def load_manifest(directory: ResultsDirectory) -> RunManifest:
    path = directory.manifest_path
    if not path.is_file():
        raise InputError(
            f"{directory.root} is not a flatrank results directory: it has no run.json."
        )
    try:
        stored = read_json(path)
        check_format(stored["format"], path)
        return deserialize_manifest(stored)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error!r}.") from error
