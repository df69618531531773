"""Each feature of calibration through each interface, on a small and a large input."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from timing import (
    FLATRANK,
    ROOT,
    create_temp_directory,
    measure_command,
    print_measurement,
    write_cheap_study,
)

PYTHON = [sys.executable, "-c"]
SNAKEMAKE = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "--cores", "all"]


def time_study(label: str, study: Path, simulation_count: int, directory: Path) -> None:
    out = directory / label.replace(" ", "")
    settings = "--config", f"out={out}-snakemake", f"simulations={simulation_count}"
    command = *FLATRANK, "run", study, "--out", out, "--simulations", simulation_count
    arguments = f"'{study}', out='{out}-py', simulations={simulation_count}"
    call = f"import flatrank; flatrank.calibrate({arguments})"
    print_measurement(
        f"{label}: snakemake",
        measure_command(*SNAKEMAKE, "--configfile", study, *settings, cwd=directory),
    )
    print_measurement(f"{label}: flatrank run", measure_command(*command))
    print_measurement(f"{label}: flatrank.calibrate", measure_command(*PYTHON, call))
    print_measurement(f"{label}: flatrank run, again", measure_command(*command))
    print_measurement(f"{label}: flatrank report", measure_command(*FLATRANK, "report", out))
    print_measurement(f"{label}: flatrank replay", measure_command(*FLATRANK, "replay", out, 5))
    print_measurement(
        f"{label}: flatrank.load",
        measure_command(*PYTHON, f"import flatrank; flatrank.load('{out}').ranks"),
    )


def time_check(simulation_count: int, directory: Path) -> None:
    rng, names = np.random.default_rng(0), [f"theta[{i + 1}]" for i in range(20)]

    def write_table(name: str, axes: dict, columns: dict) -> Path:
        rows = pd.MultiIndex.from_product(axes.values(), names=list(axes))
        frame = pd.DataFrame({key: sample(size=len(rows)) for key, sample in columns.items()}, rows)
        frame.to_csv(directory / name, float_format="%.6g")
        return directory / name

    simulation_axis, normal = (
        {"simulation": range(simulation_count)},
        dict.fromkeys(names, rng.normal),
    )
    rank_columns = {"rank": lambda size: rng.integers(0, 100, size), "max_rank": lambda size: 99}
    ranks = write_table("ranks.csv", simulation_axis | {"quantity": names}, rank_columns)
    draws = write_table(
        "draws.csv", simulation_axis | {"chain": [1, 2], "draw": range(100)}, normal
    )
    check = *FLATRANK, "check", "--out", directory / "checked"
    print_measurement(f"check, ranks of {simulation_count:,} x 20", measure_command(*check, ranks))
    truth = write_table("truth.csv", simulation_axis, normal)
    print_measurement(
        f"check, 200 draws of {simulation_count:,} x 20",
        measure_command(*check, draws, "--truth", truth),
    )


with create_temp_directory() as name:
    directory, stan = Path(name), ROOT / "examples" / "heavy_tails" / "right.yaml"
    print_measurement("flatrank --help", measure_command(*FLATRANK, "--help"))
    invalid_study = write_cheap_study(directory, 1, 1, sead=1)
    print_measurement(
        "a mistake in a study file", measure_command(*FLATRANK, "run", invalid_study, statuses=[2])
    )
    for simulation_count in 100, 1000:
        time_study(f"Stan {simulation_count}", stan, simulation_count, directory)
    time_study("Python 10000", write_cheap_study(directory, 50, 10_000), 10_000, directory)
    for simulation_count in 200, 2000:
        time_check(simulation_count, directory)
