"""One invocation moves from stanli to CmdStan, and later ones start there."""

import json
import shutil

import pytest
from support import ROOT, read_summary, run_cli

# The worker crashes if, and only if, it has loaded stanli.
SIMULATOR = """
import os, sys
from simulate import draw as draw_original

def draw(rng, data):
    if "stanli" in sys.modules:
        os._exit(1)
    return draw_original(rng, data)
"""


@pytest.mark.cmdstan
def test_study_moves_to_cmdstan_and_stays_there(tmp_path):
    shutil.copytree(ROOT / "examples/gamma_rate", tmp_path, dirs_exist_ok=True)
    (tmp_path / "crash.py").write_text(SIMULATOR)
    arguments = "run", "right.yaml", "--set", "simulator=crash.py:draw", "--out", "out"
    process = run_cli(*arguments, "--simulations", 20, cwd=tmp_path)
    assert process.returncode == 0 and "moved from stanli to CmdStan" in process.stderr
    manifest = json.loads((tmp_path / "out/run.json").read_text())
    assert manifest["study"]["backend"] == "cmdstan" and "cmdstan" in manifest["versions"]
    assert "moved from stanli" in manifest["notes"][0]
    assert read_summary(tmp_path / "out")["key"] == manifest["key"]

    assert run_cli("clean", "out", cwd=tmp_path).stdout == "Earlier versions removed: 1.\n"
    assert "Reusing the results" in run_cli(*arguments, "--simulations", 20, cwd=tmp_path).stderr
    assert "Reusing 20 simulations" in run_cli(*arguments, "--simulations", 22, cwd=tmp_path).stderr
    assert [path.name for path in tmp_path.glob("out/batches/*")] == [manifest["key"]]
