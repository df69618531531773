"""The whole workflow, through the command line and plain Snakemake."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from support import ROOT, assess_study, read_ranks, read_summary, run_cli, write_study


def snakemake(*arguments, cwd):
    command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_a_study_is_run_repeated_extended_moved_and_replayed(tmp_path, count_fits):
    study, out = write_study(tmp_path), tmp_path / "results" / "study"
    first = run_cli("run", "study.yaml", cwd=tmp_path)
    assert first.returncode == 0 and "Verdict: pass" in first.stdout and count_fits() == 30
    found, before = read_summary(out), read_ranks(out)
    assert (found["format"], found["flagged"], found["seed"]) == (2, [], 1)
    assert found["bins"]["total"] == 32 and found["command"] == "flatrank run study.yaml"
    assert list(found["hashes"]) == ["files/normal.py"] and "numpy" in found["versions"]
    assert {file.suffix for file in (out / "figures").iterdir()} == {".png", ".pdf"}

    assert run_cli("run", study, "--out", out).returncode == 0 and count_fits() == 0
    assert run_cli("run", study, "--out", out, "--simulations", 45).returncode == 0
    assert count_fits() == 15 and read_ranks(out)[:60].equals(before) and len(read_ranks(out)) == 90
    assert run_cli("run", study, "--out", out, "--simulations", 10).returncode == 4
    assert count_fits() == 0 and read_summary(out)["simulations"]["run"] == 10

    moved = shutil.move(out, tmp_path / "moved elsewhere")
    (tmp_path / "normal.py").unlink()
    (moved / "report.html").unlink()
    assert run_cli("report", moved).returncode == 4 and (moved / "report.html").exists()
    assert run_cli("replay", moved, 7).returncode == 0
    replayed = pd.read_csv(moved / "replay/7/ranks.csv")
    assert replayed["rank"].tolist() == before.query("simulation == 7")["rank"].tolist()
    assert json.loads((moved / "replay/7/data.json").read_text()).keys() == {"y"}


@pytest.mark.parametrize(("cores", "batch_size"), [(1, 7), (2, 1)])
def test_cores_and_batch_size_change_no_rank(tmp_path, cores, batch_size):
    study = write_study(tmp_path, simulations=20, batch_size=batch_size)
    run_cli("run", study, "--out", tmp_path / "it's $HOME; a folder", "--cores", cores)
    out = tmp_path / "it's $HOME; a folder"
    assert (
        read_ranks(out)["rank"].tolist()
        == assess_study(simulations=20).records["rank"].ravel().tolist()
    )
    assert len(list(out.glob("batches/*/*.parquet"))) == (20 if batch_size == 1 else 4)


def test_plain_snakemake_runs_extends_and_reports(tmp_path, count_fits):
    study = write_study(tmp_path, sampler={"options": {"shift": 2}})
    arguments = "--cores", "2", "--configfile", study
    assert snakemake(*arguments, "--dry-run", cwd=tmp_path).returncode == 0
    assert not (tmp_path / "results").exists()
    finished = snakemake(*arguments, cwd=tmp_path)
    assert finished.returncode == 0 and "Verdict: fail" in finished.stderr and count_fits() == 30
    out = tmp_path / "results" / "study"
    assert json.loads((out / "run.json").read_text())["study"]["data"] == {}
    assert run_cli("run", study, cwd=tmp_path).returncode == 3 and count_fits() == 0

    arguments += "--config", "simulations=40"
    assert snakemake(*arguments, cwd=tmp_path).returncode == 0 and count_fits() == 10
    assert read_summary(out)["simulations"]["used"] == 40
    assert snakemake("--report", "all.html", *arguments, cwd=tmp_path).returncode == 0
    caption = (ROOT / "workflow/report/ecdf.rst").read_text()[:20]
    assert caption in (tmp_path / "all.html").read_text() and count_fits() == 0


def test_an_edit_starts_afresh_says_why_and_keeps_the_old_batches(tmp_path, count_fits):
    study, out = write_study(tmp_path), tmp_path / "out"
    run_cli("run", study, "--out", out)
    model = tmp_path / "normal.py"
    model.write_text(model.read_text().replace("shift=0", "shift=3"))
    finished = run_cli("run", study, "--out", out)
    assert finished.returncode == 3 and "since this changed: normal.py" in finished.stderr
    assert count_fits() == 60 and len(list(out.glob("batches/*"))) == 2
    (out / "batches" / "mine").mkdir()
    run_cli("clean", out)
    assert {each.name for each in out.glob("batches/*")} == {read_summary(out)["key"], "mine"}


def test_ready_made_data(tmp_path):
    (tmp_path / "sets").mkdir()
    for index in range(12):
        made = {"truth": {"mu": [index]}, "data": {"y": [[index]]}}
        (tmp_path / "sets" / f"{index}.json").write_text(json.dumps(made))
    study = write_study(tmp_path, simulator="sets", simulations=None)
    assert run_cli("run", study, "--out", tmp_path / "out").returncode == 3
    assert pd.read_parquet(tmp_path / "out/ranks.parquet")["truth"].tolist() == list(range(12))


def test_the_trial_reports_a_mistake_before_the_fan_out(tmp_path, count_fits):
    finished = run_cli("run", write_study(tmp_path, quantities=["nu"]), cwd=tmp_path)
    assert (
        finished.returncode == 2
        and "the truth has no 'nu'" in finished.stderr
        and count_fits() == 1
    )
