"""Times a 1,000-simulation study of a cheap model, whose time is almost all the workflow's own.

It compares this checkout, with and without its fork server, and optionally another checkout.
"""

import argparse
import os
import shutil
import statistics
from pathlib import Path

from timing import FLATRANK, ROOT, create_temp_directory, measure_command, write_cheap_study


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, nargs="?")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with create_temp_directory() as name:
        directory = Path(name)
        # The fork server does not start if the path of its socket would be too long.
        (long_directory := directory / ("x" * 120)).mkdir()
        variants = {
            "this checkout": (ROOT, directory),
            "without the fork server": (ROOT, long_directory),
        }
        if arguments.checkout:
            variants = {"the other checkout": (arguments.checkout.resolve(), directory), **variants}
        study, output = write_cheap_study(directory, 10, 1000), directory / "out"
        times: dict[str, list[float]] = {label: [] for label in variants}
        for _ in range(arguments.repeats):
            for label, (checkout, temp_directory) in variants.items():
                os.environ.update(PYTHONPATH=str(checkout / "src"), TMPDIR=str(temp_directory))
                shutil.rmtree(output, ignore_errors=True)
                times[label].append(measure_command(*FLATRANK, "run", study, "--out", output)[0])
    medians = {label: statistics.median(values) for label, values in times.items()}
    for label, seconds in medians.items():
        print(f"| {label} | {seconds:.2f} s | {seconds / next(iter(medians.values())):.2f} |")


if __name__ == "__main__":
    main()
