"""Results in every released format open, redraw and replay."""

import json
import shutil

import pandas as pd
import pytest
from support import ROOT, read_ranks, read_summary, run_cli, write_study

from flatrank import InputError, load
from flatrank.storage.layout import FORMAT


def copy_fixture(name, tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures" / name, tmp_path / name)


@pytest.mark.parametrize(
    ("name", "verdict", "flagged"),
    [("study-v1", "fail", ["mu[1]", "mu[2]"]), ("stan-study-v1", "pass", [])],
)
def test_format_1_opens_and_redraws(tmp_path, name, verdict, flagged):
    directory = copy_fixture(name, tmp_path)
    stored_ranks, result = read_ranks(directory), load(directory)
    assert (result.verdict, sorted(result.flagged)) == (verdict, flagged)
    assert len(result.ranks) == 2 * len(result.simulations)
    assert len(result.simulations) == result.summary["simulations"]["run"]
    assert f"Verdict: {verdict}" in run_cli("report", directory).stdout
    assert read_ranks(directory).equals(stored_ranks)
    assert sorted(read_summary(directory)["flagged"]) == flagged


def test_format_1_python_study_replays_with_its_stored_ranks(tmp_path):
    directory = copy_fixture("study-v1", tmp_path)
    assert run_cli("replay", directory, 0).returncode == 0
    replayed = pd.read_csv(directory / "replay/0/ranks.csv")
    assert replayed["rank"].tolist() == read_ranks(directory)["rank"][:2].tolist()


def test_format_1_study_starts_afresh_and_keeps_its_batches(tmp_path):
    directory = copy_fixture("study-v1", tmp_path)
    old_batches = list(directory.glob("batches/*/*.parquet"))
    process = run_cli("run", write_study(tmp_path), "--out", directory)
    assert "this changed: flatrank's format of results" in process.stderr
    assert process.returncode == 0 and old_batches and all(path.exists() for path in old_batches)


@pytest.mark.cmdstan
def test_format_1_stan_study_replays_on_cmdstan(tmp_path):
    directory = copy_fixture("stan-study-v1", tmp_path)
    assert run_cli("replay", directory, 0).returncode == 0
    replayed = pd.read_csv(directory / "replay/0/ranks.csv")
    stored = pd.read_parquet(directory / "ranks.parquet").query("simulation == 0")
    # Another processor can round differently and so change a chain, but not the truth.
    assert replayed["truth"].tolist() == pytest.approx(stored["truth"].tolist())
    assert "num_warmup = 300" in (directory / "replay/0/log.txt").read_text()


@pytest.mark.parametrize("name", ["run.json", "summary.json"])
def test_newer_format_is_refused(tmp_path, name):
    path = copy_fixture("study-v1", tmp_path) / name
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": FORMAT + 1}))
    with pytest.raises(InputError, match=rf"format {FORMAT + 1}.*Upgrade flatrank"):
        load(path.parent)
