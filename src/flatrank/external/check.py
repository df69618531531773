"""A verdict and a report from ranks or draws that were made elsewhere."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flatrank.core.config import Study
from flatrank.core.errors import InputError
from flatrank.core.files import hash_file
from flatrank.external import draw_files
from flatrank.external.columns import find_column
from flatrank.external.rank_table import read_ranks
from flatrank.external.ranking import rank_draws
from flatrank.pipeline.snapshot import own_versions
from flatrank.reporting.redraw import redraw_results
from flatrank.storage.batches import write_batch
from flatrank.storage.layout import ResultsDirectory
from flatrank.storage.lock import acquire_lock
from flatrank.storage.manifest import RunManifest, load_manifest, save_manifest
from flatrank.storage.records import Records, combine_records
from flatrank.tables import read_table


@dataclass(frozen=True)
class Request:
    files: list[Path]
    truth: Path | None
    rank_base: int | None
    independent: bool
    alpha: float


def check_files(request: Request, folder: ResultsDirectory, command: str) -> dict[str, Any]:
    """Write the results, and return the summary."""
    folder.check_no_foreign_files()
    if folder.manifest_path.exists() and not load_manifest(folder).is_imported:
        raise InputError(f"{folder.root} holds the results of a study. Choose another --out.")
    files = _listed(request.files, request.truth)
    records = read_files(request)
    hashes = {str(file): hash_file(file) for file in [*files, request.truth] if file}
    decisive = json.dumps([hashes, request.rank_base, request.independent])
    study = Study(
        model="",
        simulator="",
        name=request.files[0].absolute().stem,
        simulations=max(1, int((records["status"] == "ok").sum())),
        alpha=request.alpha,
    )
    key = hashlib.sha256(decisive.encode()).hexdigest()[:16]
    with acquire_lock(folder):
        folder.remove_results()
        save_manifest(
            RunManifest(key, study, hashes, own_versions(), command, is_imported=True), folder
        )
        write_batch(folder.get_batch_path(key, 0, len(records) - 1), records)
        return redraw_results(folder)


def _listed(given: list[Path], truth: Path | None) -> list[Path]:
    files = []
    for path in given:
        if not path.exists():
            raise InputError(f"{path}: no such file.")
        if path.is_dir():
            fits = [*path.rglob("*.nc"), *filter(draw_files.is_cmdstan_csv, path.rglob("*.csv"))]
            if not fits:
                raise InputError(f"{path} holds no CmdStan CSV file and no netCDF file.")
            files += sorted(fits)
        elif not (truth and truth.exists() and path.samefile(truth) and len(given) > 1):
            files.append(path)
    return list(dict.fromkeys(files))


def read_files(request: Request) -> Records:
    files = _listed(request.files, request.truth)
    if all(file.suffix.lower() == ".nc" for file in files):
        posteriors = draw_files.from_netcdf(files)
    elif all(map(draw_files.is_cmdstan_csv, files)):
        posteriors = draw_files.from_cmdstan(files)
    elif len(files) > 1:
        raise InputError("Give one table, or CmdStan's CSV files alone, or netCDF files alone.")
    else:
        table = read_table(files[0])
        if not find_column(table, "draw") and not request.truth:
            return combine_records([read_ranks(table, request.rank_base)])
        posteriors = draw_files.from_table(table)
    if not request.truth:
        raise InputError(f"{files[0]} holds draws, so give the true values with --truth.")
    return combine_records(rank_draws(posteriors, read_table(request.truth), request.independent))
