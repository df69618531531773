"""Wall time and peak memory of the sparse regression.

It times a default fit at (n, p, q) = (100, 1000, 12) from Python, with and without compiling, and
from the command line. Then it compares a sweep and a fit's memory at p = 1,000 and 10,000.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from bsml_designs import BsmlDesign
from scipy.stats import zscore
from threadpoolctl import threadpool_limits

from flatrank import SparseReducedRankRegression
from flatrank.regression.bsml.chain import WARMUP_SWEEP_COUNT, SparseChain

FIT = """
import flatrank, pandas
flatrank.SparseReducedRankRegression().fit(pandas.read_csv("x.csv"), pandas.read_csv("y.csv"))
"""
COMMAND = ["-m", "flatrank", "fit", "x.csv", "y.csv", "--model", "bsml", "--out", "fit"]
SWEEPS = 200


def time_process(label: str, arguments: list[str], directory: Path) -> None:
    environment = os.environ | {"NUMBA_CACHE_DIR": str(directory / "compiled")}
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], cwd=directory, env=environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    print(
        f"{label:26} {time.perf_counter() - start:5.1f} s wall"
        f" {usage.ru_utime + usage.ru_stime:5.1f} s CPU {usage.ru_maxrss / 1024:5.0f} MB"
        f"  exit status {os.waitstatus_to_exitcode(status)}",
        flush=True,
    )


def measure_scaling(p: int) -> np.ndarray:
    """CPU milliseconds a sweep, and the most megabytes that one round of a fit allocates."""
    x, y, _ = BsmlDesign(p, 12).draw(0)
    with threadpool_limits(1):
        chain = SparseChain(zscore(x), zscore(y), np.random.default_rng(0), 12)
        chain.sample_draws(1, WARMUP_SWEEP_COUNT)
        start = time.process_time()
        chain.sample_draws(1, SWEEPS)
        run_sweep = (time.process_time() - start) / SWEEPS
    tracemalloc.start()
    SparseReducedRankRegression(max_sweeps=1).fit(x, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return np.array([1000 * run_sweep, peak / 2**20])


def main() -> None:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for stem, values in zip("xy", BsmlDesign(1000, 12).draw(0), strict=False):
            pd.DataFrame(values).add_prefix(stem).to_csv(directory / f"{stem}.csv", index=False)
        time_process("Python, first fit", ["-c", FIT], directory)
        time_process("Python", ["-c", FIT], directory)
        time_process("Command line, with report", COMMAND, directory)
    small, large = measure_scaling(1000), measure_scaling(10_000)
    for label, (run_sweep, memory) in [
        ("1,000", small),
        ("10,000", large),
        ("ratio", large / small),
    ]:
        print(f"{label:>6} {run_sweep:6.2f} ms a sweep {memory:7.1f} MB")


if __name__ == "__main__":
    main()
