"""How many of posteriordb's programs get a simulator with no TODO, and why the others do not.

Each program is tried with the smallest of its data sets.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path
from zipfile import ZipFile

from flatrank.backends.selection import resolve_backends
from flatrank.core.config import Study
from flatrank.core.errors import InputError
from flatrank.study.derived_simulator import derive_study_simulator


def find_smallest_archives(database: Path) -> dict[str, Path]:
    archives = {}
    for path in sorted(database.glob("posteriors/*.json")):
        posterior = json.loads(path.read_text())
        archive = database / f"data/data/{posterior['data_name']}.json.zip"
        if archive.exists() and (database / f"models/stan/{posterior['model_name']}.stan").exists():
            archives.setdefault(posterior["model_name"], []).append(archive)
    return {name: min(paths, key=lambda p: p.stat().st_size) for name, paths in archives.items()}


def classify_program(program: Path, data_path: Path) -> tuple[str, str]:
    """Return the kind of SBC that is possible, and the first problem if there is none."""
    try:
        study = resolve_backends(Study(str(program), data=str(data_path)))
        derived = derive_study_simulator(study)[1]
    except InputError as error:
        return "error", str(error).splitlines()[0]
    if derived.supports_prior_sbc:
        return "prior", ""
    if derived.supports_posterior_sbc:
        return "posterior", ""
    return "not derived", derived.problems[0].cause


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path, help="The directory posterior_database.")
    database, counts = parser.parse_args().database.resolve(), Counter()
    for name, archive_path in find_smallest_archives(database).items():
        with tempfile.TemporaryDirectory() as directory, ZipFile(archive_path) as archive:
            data_path = Path(archive.extract(archive_path.stem, directory))
            kind, cause = classify_program(database / f"models/stan/{name}.stan", data_path)
        counts[kind] += 1
        print(f"| {name} | {kind} | {cause} |", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
