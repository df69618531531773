"""Non-centred eight schools on 2 cores: flatrank beside a bare loop of CmdStan, and beside peers.

C++ compilation is left out for all. Peers need environments of their own:
`pip install bebi103 'cmdstanpy<2'` and `pip install simuk pymc numpyro`.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from timing import FLATRANK, ROOT, measure_command

from flatrank.backends.cmdstan.compilation import compile_program
from flatrank.backends.cmdstan.installation import activate_cmdstan

STUDY = ROOT / "examples" / "eight_schools" / "right.yaml"
PROGRAM = STUDY.with_suffix(".stan")
SIGMA = [15, 10, 16, 11, 9, 11, 10, 18]
SIMULATION_COUNT = 1000
CORE_COUNT = 2
EQUAL_SETTINGS = "--set", "sampler={chains: 2, iter_warmup: 1000, iter_sampling: 1000}"
FIT_ARGUMENTS = "sample num_chains=2 num_warmup=1000 num_samples=1000 data file=data.json"


def time_bare_loop(directory: Path) -> float:
    """Simulate data and call the executable. No draw is read, and nothing is ranked."""
    executable = compile_program(PROGRAM)

    def run_fits(core: int) -> None:
        rng, core_directory = np.random.default_rng(core), directory / f"core{core}"
        core_directory.mkdir()
        for _ in range(SIMULATION_COUNT // CORE_COUNT):
            theta = rng.normal(rng.normal(0, 5), abs(rng.normal(0, 5)), 8)
            data = {"J": 8, "sigma": SIGMA, "y": rng.normal(theta, SIGMA).tolist()}
            (core_directory / "data.json").write_text(json.dumps(data))
            arguments = f"{FIT_ARGUMENTS} random seed={rng.integers(2**31)} output refresh=0"
            command = [executable, *arguments.split()]
            subprocess.run(command, cwd=core_directory, capture_output=True, check=True)

    start_time = time.perf_counter()
    with ThreadPoolExecutor(CORE_COUNT) as pool:
        list(pool.map(run_fits, range(CORE_COUNT)))
    return time.perf_counter() - start_time


def time_flatrank(directory: Path, *settings: str) -> float:
    shutil.rmtree(directory / "out", ignore_errors=True)
    options = "--cores", CORE_COUNT, "--simulations", SIMULATION_COUNT, "--out", directory / "out"
    return measure_command(*FLATRANK, "run", STUDY, *options, *settings)[0]


def time_peer(
    directory: Path, command: list, sizes: tuple[int, int], count: int = SIMULATION_COUNT
) -> float:
    """Extrapolate the time of `count` simulations, on the line through two smaller studies."""
    small, large = (measure_command(*command, size, "equal", cwd=directory)[0] for size in sizes)
    return small + (large - small) * (count - sizes[0]) / (sizes[1] - sizes[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cmdstan", action="store_true", help="Also time `backend: cmdstan`.")
    parser.add_argument("--bebi103", metavar="PYTHON", help="The interpreter that has it.")
    parser.add_argument("--simuk", metavar="PYTHON", help="The interpreter that has it.")
    arguments, scripts = parser.parse_args(), ROOT / "benchmarks" / "peers"
    with tempfile.TemporaryDirectory() as name:
        directory, executable = Path(name), compile_program(PROGRAM)
        flatrank_seconds = time_flatrank(directory, *EQUAL_SETTINGS)

        def print_row(label: str, seconds: float) -> None:
            print(f"| {label} | {seconds:.1f} s | {seconds / flatrank_seconds:.2f} |", flush=True)

        print_row("flatrank", flatrank_seconds)
        print_row("A bare loop of the CmdStan fits", time_bare_loop(directory))
        if arguments.cmdstan:
            settings = *EQUAL_SETTINGS, "--set", "backend=cmdstan"
            print_row("flatrank on CmdStan", time_flatrank(directory, *settings))
        if arguments.bebi103:
            # The same executable, where CmdStanPy finds it and does not compile.
            activate_cmdstan()
            program = shutil.copy(PROGRAM, directory)
            shutil.copy(executable, directory / PROGRAM.stem)
            command = [arguments.bebi103, scripts / "run_bebi103.py", program]
            measure_command(*command, 2, "equal", cwd=directory)  # fills its caches
            print_row("bebi103", time_peer(directory, command, (10, 210)))
        for library in ("pymc", "numpyro") if arguments.simuk else ():
            command = [arguments.simuk, scripts / "run_simuk.py", library]
            measure_command(*command, 1, "equal", cwd=directory)  # fills its caches
            print_row(f"simuk with {library}", time_peer(directory, command, (1, 6)))


if __name__ == "__main__":
    main()
