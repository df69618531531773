"""A study on Slurm survives a cancelled job and one that reaches its time limit.

Its ranks must equal a workstation's. Each argument, `arrays` or `single`, is one way to submit.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pandas as pd

MODEL = Path(__file__).resolve().parents[1] / "models" / "normal.py"
BLOCKING_FIT = """
def fit_when_unblocked(rng, data, draws):
    while Path(os.environ["BLOCK_FILE"]).exists():
        time.sleep(0.5)
    return fit(rng, data, draws)
"""
STUDY = {"model": "normal.py:fit_when_unblocked", "simulator": "normal.py:draw"}
STUDY |= {"simulations": 62, "batch_size": 20}
TIMEOUT_SECONDS = 900


def query_queue(*options):
    command = ["squeue", "--noheader", "--array", *options]
    return subprocess.check_output(command, text=True).splitlines()


def wait_until(condition, process):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline, query_queue("-t", "all")
        time.sleep(1)


def check_submission_mode(command, results, block_file, uses_arrays):
    earlier_ids = set(query_queue("-t", "all", "-o", "%i"))

    def list_jobs(state):
        return sorted(set(query_queue("-t", state, "-o", "%i")) - earlier_ids)

    options = ["--profile", "slurm"] + ([] if uses_arrays else ["--", "--slurm-array-jobs", "none"])
    with subprocess.Popen([*command, results, *options]) as process:
        wait_until(lambda: any(results.glob("batches/*/0-1.parquet")), process)
        block_file.touch()
        wait_until(lambda: len(list_jobs("RUNNING")) == 3, process)
        cancelled_id, expiring_id, _ = list_jobs("RUNNING")
        assert ("_" in cancelled_id) == uses_arrays
        subprocess.run(["scancel", cancelled_id], check=True)
        subprocess.run(["scontrol", "update", f"JobId={expiring_id}", "TimeLimit=1"], check=True)
        wait_until(lambda: list_jobs("TIMEOUT"), process)
        block_file.unlink()
        assert process.wait(TIMEOUT_SECONDS) == 0
    print(*query_queue("-t", "all", "--sort=i", "--format=%i %T %m %l %k"), sep="\n")
    # The pilot, 3 batches and the report complete.
    counts = Counter(
        {state: len(list_jobs(state)) for state in ("COMPLETED", "CANCELLED", "TIMEOUT")}
    )
    assert counts == {"COMPLETED": 5, "CANCELLED": 1, "TIMEOUT": 1}
    assert counts.total() == len(list_jobs("all"))


def main():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        with Path(shutil.copy(MODEL, directory)).open("a") as file:
            file.write(BLOCKING_FIT)
        (directory / "study.yaml").write_text(json.dumps(STUDY))
        os.environ["BLOCK_FILE"] = str(block_file := directory / "block")
        command = [sys.executable, "-m", "flatrank", "run", directory / "study.yaml", "--out"]
        subprocess.run([*command, directory / "workstation"], check=True)
        expected = pd.read_parquet(directory / "workstation/ranks.parquet")
        for mode in sys.argv[1:]:
            results = directory / f"slurm {mode}"
            check_submission_mode(command, results, block_file, uses_arrays=mode == "arrays")
            assert pd.read_parquet(results / "ranks.parquet").equals(expected)
            print(f"{mode}: both jobs were retried, and the ranks equal the workstation's.")


if __name__ == "__main__":
    main()
