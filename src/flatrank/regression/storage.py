"""Reading, writing and replacing the directory of a stored fit. No file contains a pickle."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from flatrank import __version__
from flatrank.core.errors import InputError
from flatrank.core.files import read_json, write_json
from flatrank.regression.fitted import FittedModel
from flatrank.regression.serialisation import (
    FORMAT_VERSION,
    deserialise_model,
    serialise_arrays,
    serialise_record,
)

RECORD_FILE = "fit.json"
ARRAYS_FILE = "posterior.npz"


def write_model(model: FittedModel, directory: Path) -> None:
    np.savez(directory / ARRAYS_FILE, allow_pickle=False, **serialise_arrays(model))
    write_json(directory / RECORD_FILE, serialise_record(model))


def read_model(directory: Path) -> FittedModel:
    if not (directory / RECORD_FILE).is_file():
        raise InputError(
            f"{directory}: there is no {RECORD_FILE} here. Give the --out of flatrank fit."
        )
    try:
        record = read_json(directory / RECORD_FILE)
        if record["format"] > FORMAT_VERSION:
            raise InputError(
                f"{directory / RECORD_FILE}: this fit has format {record['format']}, and flatrank "
                f"{__version__} reads up to format {FORMAT_VERSION}. Upgrade flatrank to open it."
            )
        if _compute_digest(directory / ARRAYS_FILE) != record["files"][ARRAYS_FILE]:
            raise InputError(
                f"{directory / ARRAYS_FILE}: the file has changed since the fit. Fit again."
            )
        with np.load(directory / ARRAYS_FILE, allow_pickle=False) as arrays:
            return deserialise_model(record, arrays)
    except InputError:
        raise
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{directory}: the stored fit is damaged ({error!r}). Fit again."
        ) from None


@contextmanager
def stage_replacement(directory: Path) -> Iterator[Path]:
    """Yield a staging directory, then move its files into `directory`, replacing the last fit.

    fit.json records each file's digest, which tells a later fit which files it may replace.
    """
    check_replaceable(directory, [RECORD_FILE, ARRAYS_FILE])
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=directory) as name:
        staging_directory = Path(name)
        yield staging_directory
        files = sorted(path for path in staging_directory.rglob("*") if path.is_file())
        digests = {
            path.relative_to(staging_directory).as_posix(): _compute_digest(path) for path in files
        }
        previous_files = check_replaceable(directory, list(digests))
        del digests[RECORD_FILE]
        write_json(
            staging_directory / RECORD_FILE,
            read_json(staging_directory / RECORD_FILE) | {"files": digests},
        )
        for relative_path in [*digests, RECORD_FILE]:
            (directory / relative_path).parent.mkdir(exist_ok=True)
            (staging_directory / relative_path).replace(directory / relative_path)
        for relative_path in previous_files - {*digests, RECORD_FILE}:
            (directory / relative_path).unlink()


def check_replaceable(directory: Path, names: list[str]) -> set[str]:
    """Raise `InputError` if a file in `names` exists and is not an unmodified file of the last fit.

    Return the names of the last fit's unmodified files.
    """
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory}: the output must be a directory, but this is a file.")
    try:
        record = read_json(directory / RECORD_FILE)
        recorded_digests = dict(record["files"]) if "flatrank" in record else None
    except (FileNotFoundError, KeyError, TypeError, ValueError):
        recorded_digests = None
    owned_files = set() if recorded_digests is None else {RECORD_FILE}
    for name, digest in (recorded_digests or {}).items():
        path = directory / name
        is_inside = path.resolve().is_relative_to(directory.resolve())
        if is_inside and path.is_file() and _compute_digest(path) == digest:
            owned_files.add(name)
    for name in names:
        if name not in owned_files and (directory / name).exists():
            raise InputError(
                f"{directory / name}: this file was not written by flatrank fit, or has been "
                "edited since, so it will not be replaced. Move it, or choose another directory."
            )
    return owned_files


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
