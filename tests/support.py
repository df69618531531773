"""Helpers that run a study from a test: through the command line, or in process."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

from flatrank.simulation.in_process import run_study_in_process
from flatrank.study.loading import read_study

ROOT = Path(__file__).parents[1]
MODELS = ROOT / "tests" / "models"
NORMAL = {"model": f"{MODELS}/normal.py:fit", "simulator": f"{MODELS}/normal.py:draw"}
FLATRANK = [sys.executable, "-m", "flatrank"]


def run_cli(*arguments, **options):
    command = [*FLATRANK, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, **options)
    assert "Traceback" not in process.stderr, process.stderr
    return process


def write_study(directory, **keys):
    """Write a small study of a copy of the normal model, and return its path."""
    shutil.copy(MODELS / "normal.py", directory)
    study = {"model": "normal.py:fit", "simulator": "normal.py:draw", "simulations": 30} | keys
    (directory / "study.yaml").write_text(json.dumps(study))
    return directory / "study.yaml"


def assess_study(source=NORMAL, **keys):
    """Run a study with no workflow, and return its `Assessment`."""
    return run_study_in_process(read_study(source, keys))


def assess_code(directory, code, **keys):
    """Like `assess_study`, for the functions `draw` and `fit` in the source text `code`."""
    (directory / "model.py").write_text(f"import numpy as np\n{code}")
    study = {"model": f"{directory}/model.py:fit", "simulator": f"{directory}/model.py:draw"}
    return assess_study(study | {"simulations": 100}, **keys)


def read_summary(directory):
    return json.loads((directory / "summary.json").read_text())


def read_ranks(directory):
    ranks = pd.read_parquet(directory / "ranks.parquet")
    return ranks[["simulation", "quantity", "rank", "used"]]
