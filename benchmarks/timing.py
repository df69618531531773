"""Helpers of the timing scripts."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FLATRANK = [sys.executable, "-m", "flatrank"]
# A fresh parent for each command, so that the peak is that command's alone.
_MEASURE_SCRIPT = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)
"""


def measure_command(*command, cwd=None, statuses=(0, 3, 4)) -> tuple[float, float]:
    """Return the wall-clock seconds, and the peak memory of the largest process in MB."""
    start_time = time.perf_counter()
    wrapped = [sys.executable, "-S", "-c", _MEASURE_SCRIPT, *map(str, command)]
    process = subprocess.run(wrapped, cwd=cwd, capture_output=True, text=True)
    if process.returncode not in statuses:
        raise SystemExit(f"{command} failed:\n{process.stderr[-2000:]}")
    return time.perf_counter() - start_time, float(process.stdout)


def print_measurement(label: str, measurement: tuple[float, float]) -> float:
    print(f"| {label} | {measurement[0]:.2f} s | {measurement[1]:.0f} MB |", flush=True)
    return measurement[0]


def create_temp_directory() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="flatrank-bench-")


def write_cheap_study(directory: Path, quantity_count: int, simulation_count: int, **keys) -> Path:
    model = ROOT / "benchmarks" / "cheap_model.py"
    study = {"model": f"{model}:fit", "simulator": f"{model}:draw", "data": {"K": quantity_count}}
    study |= {"simulations": simulation_count, "protocol": {"independent": True}} | keys
    path = directory / f"cheap-{quantity_count}-{simulation_count}.yaml"
    path.write_text(json.dumps(study))
    return path
