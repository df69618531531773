"""The bundled study, through the command line."""

import re

import pandas as pd
from support import read_summary, run_cli


def test_small_study_passes_with_no_compile_and_replays(tmp_path):
    process = run_cli("run", "rrr", "--simulations", 24, "--out", tmp_path)
    summary = read_summary(tmp_path)
    assert process.returncode == 0 and summary["constant"] == ["L[1,2]"]
    assert (summary["quantities"], summary["bins"]["total"], summary["max_rank"]) == (37, 592, 1023)
    assert summary["backend"] == "stanli"
    assert "Files et al. (2019)" in (tmp_path / "report.html").read_text()
    assert run_cli("replay", tmp_path, 7).returncode == 0
    replayed = pd.read_csv(tmp_path / "replay/7/ranks.csv")
    stored = pd.read_parquet(tmp_path / "ranks.parquet").query("simulation == 7")
    merged = stored.merge(replayed, on="quantity")
    assert len(merged) == 37 and merged["rank_x"].tolist() == merged["rank_y"].tolist()


def test_rank_above_the_dimensions_is_bad_input(tmp_path):
    process = run_cli("run", "rrr", "--set", "data.k=7", "--out", tmp_path)
    assert process.returncode == 2
    assert re.search(r"rrr_simulator.py, line .* k = 7 .* min", process.stderr)
