"""Stored simulations are reused only while everything that the workers loaded is unchanged."""

import json
import logging
import site
import textwrap

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from job_support import run_jobs
from support import write_study

import flatrank
from flatrank import RunError
from flatrank.study.imports import trace_imports

# Ways to read `shift` from outside the snapshot: the file's name, and the code that reads it.
READERS = {
    "sys_path": ("shift_module.py", "sys.path.append(OUTSIDE); from shift_module import shift"),
    "runpy": ("shift_module.py", "shift = runpy.run_path(OUTSIDE + '/shift_module.py')['shift']"),
    "open": ("shift.txt", "shift = float(Path(OUTSIDE, 'shift.txt').read_text())"),
    "loadtxt": ("shift.txt", "shift = np.loadtxt(OUTSIDE + '/shift.txt')"),
    "compiled_library": ("shift.parquet", "shift = pq.read_table('{path}')['shift'][0].as_py()"),
    "subprocess": (
        "shift.txt",
        "shift = float(subprocess.check_output(['cat', OUTSIDE + '/shift.txt']))",
    ),
    "installed_library": (
        "site-packages/shift_library.py",
        "shift = importlib.import_module('shift_library').shift",
    ),
}


@pytest.fixture(autouse=True)
def capture_messages(caplog):
    caplog.set_level(logging.INFO, "flatrank")


@pytest.fixture
def outside(tmp_path, monkeypatch):
    """A directory that is not part of the snapshot, with its own site-packages."""
    (library_directory := tmp_path / "outside/site-packages").mkdir(parents=True)
    monkeypatch.syspath_prepend(library_directory)
    monkeypatch.setattr(site, "getsitepackages", lambda: [str(library_directory)])
    return tmp_path / "outside"


def write_shifted_study(outside, code):
    """Write a study whose `fit` runs `code`, and then adds `shift` to its draws."""
    path = write_study(outside.parent, model="normal.py:fit_shifted", simulations=6)
    with (outside.parent / "normal.py").open("a") as file:
        file.write("import importlib, runpy, subprocess, sys, pyarrow.parquet as pq\n")
        file.write(f"OUTSIDE = {str(outside)!r}\ndef fit_shifted(rng, data, draws):\n")
        file.write(textwrap.indent(f"{code}\nreturn fit(rng, data, draws, shift=shift)\n", "    "))
    return path


def write_shift(path, shift):
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"shift": [shift]}), path)
    else:
        path.write_text(f"shift = {shift}" if path.suffix == ".py" else str(shift))


@pytest.mark.parametrize("reader", READERS)
def test_edit_outside_the_snapshot_starts_afresh_until_undone(outside, reader, count_fits, caplog):
    name, code = READERS[reader]
    study = write_shifted_study(outside, code.replace("{path}", str(outside / name)))
    write_shift(outside / name, 0)
    original = run_jobs(study)
    run_jobs(study)
    assert count_fits() == 6 and "Reusing 6 simulations" in caplog.text

    write_shift(outside / name, 100)
    assert (run_jobs(study)["rank"] == 0).all() and count_fits() == 6
    expected = "the library shift_library" if reader == "installed_library" else outside / name
    assert f"Starting afresh, since this changed: {expected}." in caplog.text

    write_shift(outside / name, 0)
    assert np.array_equal(run_jobs(study)["rank"], original["rank"]) and count_fits() == 0


@pytest.mark.parametrize(
    "code",
    [
        "shift = 100 * len(list(Path(OUTSIDE).glob('*.txt')))",
        "try: shift = float(open(OUTSIDE + '/shift.txt').read())\nexcept OSError: shift = 0",
    ],
    ids=["listed", "optional"],
)
def test_new_file_that_usable_fits_looked_for_starts_afresh(outside, code):
    study = write_shifted_study(outside, code)
    assert run_jobs(study)["rank"].any()
    write_shift(outside / "shift.txt", 100)
    assert not run_jobs(study)["rank"].any()


@pytest.mark.parametrize(
    "code",
    [
        "Path('{path}').write_text(str(rng.random())); Path('{path}').read_text()",
        "subprocess.run(['sh', '-c', 'sleep 0.02; date +%N > {path}']); Path('{path}').read_text()",
    ],
    ids=["python", "subprocess"],
)
def test_file_that_the_model_writes_is_not_an_input(outside, code, count_fits):
    study = write_shifted_study(outside, code.format(path=outside / "log.txt") + "; shift = 0")
    run_jobs(study)
    (outside / "log.txt").write_text("edited")
    run_jobs(study)
    assert count_fits() == 6


def test_edit_during_a_run_stops_it_and_the_next_starts_afresh(outside):
    study = write_shifted_study(outside, READERS["open"][1])
    write_shift(path := outside / "shift.txt", 0)
    with pytest.raises(RunError, match=r"changed while the study ran: .*shift\.txt"):
        run_jobs(study, after_round=lambda: write_shift(path, 100))
    assert not run_jobs(study)["rank"].any()


def test_version_resolves_where_module_and_distribution_names_differ(tmp_path):
    import sklearn

    (tmp_path / "model.py").write_text("def fit():\n    import sklearn.linear_model\n")
    assert trace_imports(tmp_path / "model.py").installed == {"sklearn": sklearn.__version__}


def test_calibrate_records_libraries_and_notices_an_edited_file(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    write_shift(tmp_path / "shift.txt", 0)
    monkeypatch.setenv("SHIFT_PATH", str(tmp_path / "shift.txt"))

    def draw(rng, data):
        mu = rng.normal()
        return {"mu": mu}, {"y": rng.normal(mu)}

    def fit(rng, data, draws):
        import os

        import yaml

        with open(os.environ["SHIFT_PATH"]) as file:  # noqa: PTH123
            return {"mu": rng.normal(data["y"] / 2 + yaml.safe_load(file), 0.5**0.5, (2, draws))}

    assert flatrank.calibrate(model=fit, simulator=draw, simulations=30).verdict == "pass"
    versions = json.loads((tmp_path / "results/study/run.json").read_text())["versions"]
    assert versions["yaml"][0].isdigit()
    flatrank.calibrate(model=fit, simulator=draw, simulations=30)
    assert "Reusing the results in results/study" in caplog.text
    write_shift(tmp_path / "shift.txt", 100)
    assert flatrank.calibrate(model=fit, simulator=draw, simulations=30).verdict == "fail"
    assert [path.name for path in tmp_path.glob("results/*")] == ["study"]
