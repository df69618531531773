"""Wall time and peak memory of default fits, from the command line and from Python.

python benchmarks/regression_timing.py [DATA]

DATA holds NAME/x.csv and NAME/y.csv. A made-up table is then fitted at one and ten times its rows,
and another at one and ten times its predictors, each for the same number of sweeps.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from regression_awkward import MANY_OUTCOMES
from regression_tables import RrrDesign
from timing import FLATRANK, create_temp_directory, measure_command, print_measurement

FIT = """
import sys, flatrank, pandas
fit = flatrank.ReducedRankRegression().fit(*map(pandas.read_csv, sys.argv[1:]))
sys.exit(not fit.converged_)
"""
PREDICT = """
import sys, flatrank, pandas
flatrank.ReducedRankRegression.load(sys.argv[1]).predict_frame(pandas.read_csv(sys.argv[2]))
"""
GROWTH = [
    RrrDesign(500, 10, 4, 2),
    RrrDesign(5000, 10, 4, 2),
    RrrDesign(30, 200, 4, 2),
    RrrDesign(30, 2000, 4, 2),
]


def get_table_paths(directory: Path) -> list[Path]:
    return [directory / "x.csv", directory / "y.csv"]


def write_table(design: RrrDesign, directory: Path) -> list[Path]:
    return write_arrays(design.draw(np.random.default_rng(0)), directory)


def write_arrays(arrays: tuple[np.ndarray, ...], directory: Path) -> list[Path]:
    for path, values in zip(get_table_paths(directory), arrays, strict=True):
        pd.DataFrame(values).add_prefix(path.stem).to_csv(path, index=False)
    return get_table_paths(directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    data = parser.parse_args().data
    tables = sorted(path.parent for path in data.glob("*/x.csv")) if data else []
    with create_temp_directory() as name:
        directory = Path(name)
        os.environ["NUMBA_CACHE_DIR"] = str(directory / "compiled")
        fit = [*FLATRANK, "fit", "--out", directory / "fit"]
        print("| Fit | Time | Peak memory |\n|---|--:|--:|")
        first = write_table(RrrDesign(25, 6, 3, 2), directory)
        print_measurement("A small table, compiling first", measure_command(*fit, *first))
        paths = write_arrays(tuple(a[: MANY_OUTCOMES.n] for a in MANY_OUTCOMES.draw(0)), directory)
        print_measurement("60 x 150 → 80, converged", measure_command(*fit, *paths, statuses=[0]))
        for table in tables:
            print_measurement(
                f"{table.name}, command line",
                measure_command(*fit, *get_table_paths(table), statuses=[0]),
            )
            print_measurement(
                f"{table.name}, Python",
                measure_command(sys.executable, "-c", FIT, *get_table_paths(table), statuses=[0]),
            )
        measure_command(*fit, *first)
        for rows in 1000, 10_000:
            new = write_table(RrrDesign(rows, 6, 3, 2), directory)[0]
            predict = "predict", directory / "fit", new, "--out", directory / "new.csv"
            print_measurement(
                f"predict {rows:,} rows, command line", measure_command(*FLATRANK, *predict)
            )
            call = sys.executable, "-c", PREDICT, directory / "fit", new
            print_measurement(f"predict {rows:,} rows, Python", measure_command(*call))
        for design in GROWTH:
            label = f"{design.n:,} x {design.p:,} → {design.q}, 700 sweeps"
            print_measurement(
                label, measure_command(*fit, *write_table(design, directory), "--max-sweeps", 700)
            )


if __name__ == "__main__":
    main()
