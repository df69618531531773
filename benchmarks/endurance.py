"""Checks that neither repeated kills nor thousands of jobs change a study's ranks."""

import argparse
import os
import random
import signal
import subprocess
from pathlib import Path

import pandas as pd
from timing import (
    FLATRANK,
    ROOT,
    create_temp_directory,
    measure_command,
    print_measurement,
    write_cheap_study,
)


def have_equal_ranks(first: Path, second: Path) -> bool:
    first_ranks, second_ranks = (
        pd.read_parquet(path / "ranks.parquet") for path in (first, second)
    )
    return first_ranks.equals(second_ranks)


def check_kills(directory: Path, target_count: int = 20) -> bool:
    """Kill runs at random times. Whenever one finishes first, continue in a new directory."""
    study = ROOT / "examples" / "gamma_rate" / "right.yaml"
    command = [*FLATRANK, "run", study, "--simulations", "600", "--set", "batch_size=10", "--out"]
    seconds = print_measurement("uninterrupted", measure_command(*command, directory / "reference"))
    kill_count, outputs = 0, [directory / "killed-0"]
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    while kill_count < target_count:
        process = subprocess.Popen([*command, outputs[-1]], start_new_session=True, **options)
        try:
            if process.wait(random.uniform(0.1, 0.7) * seconds):
                raise SystemExit(f"A resumed run exited with status {process.returncode}.")
            outputs.append(directory / f"killed-{len(outputs)}")
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            kill_count += 1
            batch_count = len(list(outputs[-1].glob("batches/*/[0-9]*.parquet")))
            print(f"Kill {kill_count}: {batch_count} batches kept")
    measure_command(*command, outputs[-1])
    return all(have_equal_ranks(directory / "reference", output) for output in outputs)


def check_many_jobs(directory: Path, job_count: int = 6400) -> bool:
    command = *FLATRANK, "run", write_cheap_study(directory, 2, job_count), "--out"
    print_measurement("in batches", measure_command(*command, directory / "batches"))
    measurement = measure_command(*command, directory / "jobs", "--set", "batch_size=1")
    print_measurement(f"in {job_count:,} jobs", measurement)
    batch_count = len(list(directory.glob("jobs/batches/*/*.parquet")))
    return batch_count == job_count and have_equal_ranks(directory / "batches", directory / "jobs")


def main() -> None:
    checks = {"kills": check_kills, "jobs": check_many_jobs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=checks)
    selected_name = parser.parse_args().only
    for name in [selected_name] if selected_name else checks:
        with create_temp_directory() as directory:
            if not checks[name](Path(directory)):
                raise SystemExit(f"{name}: the ranks differ.")
        print(f"{name}: the ranks are equal.")


if __name__ == "__main__":
    main()
