"""Eight schools in NumPyro, one fit at a time and in vectorised blocks, in one process each.

A block runs on a GPU if JAX finds one. The first block includes compilation, and is timed apart.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from timing import ROOT

from flatrank.backends.registry import get_backend
from flatrank.core.config import Study
from flatrank.core.processes import call_in_child_process
from flatrank.simulation.runner import SimulationRunner

MIN_TIMED_COUNT = 64


def time_blocks(block_size: int, row_count: int) -> str:
    study = Study(
        f"{ROOT}/examples/numpyro/model.py:define_model",
        data={"sigma": [15, 10, 16, 11, 9, 11, 10, 18] * (row_count // 8)},
        backend="numpyro",
        sampler={"block_size": block_size},
    )
    study = replace(study, sampler=get_backend("numpyro").resolve_settings(study))
    with tempfile.TemporaryDirectory() as directory:
        runner, times = SimulationRunner(study, Path(directory)), [time.perf_counter()]
        for start in range(0, block_size + max(block_size, MIN_TIMED_COUNT), block_size):
            runner.run_block(runner.get_block(start), lambda _: None)
            times.append(time.perf_counter())
    import jax

    milliseconds = 1000 * (times[-1] - times[1]) / (len(times) - 2) / block_size
    return (
        f"| {block_size} | {jax.devices()[0].device_kind} | first block {times[1] - times[0]:.1f} s"
        f" | {milliseconds:.1f} ms a simulation |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("block_sizes", type=int, nargs="+")
    parser.add_argument("--schools", type=int, default=8, help="A multiple of 8.")
    arguments = parser.parse_args()
    for size in arguments.block_sizes:
        print(call_in_child_process(partial(time_blocks, size, arguments.schools)), flush=True)
