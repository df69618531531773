"""Faults give a clear message and lose nothing."""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest
from support import FLATRANK, ROOT, assess_study, read_ranks, read_summary, run_cli, write_study

from flatrank.storage.batches import read_records

SLOW_STUDY = {"sampler": {"options": {"fault": "slow"}}, "batch_size": 10, "simulations": 60}


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def start_run(*arguments):
    command = [*FLATRANK, "run", *map(str, arguments), "--cores", "1"]
    options = {"start_new_session": True, "stderr": subprocess.PIPE, "text": True}
    # A shell's background jobs inherit an ignored SIGINT, and a terminal's do not.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def list_batches(out):
    return sorted(out.glob("batches/*/[0-9]*.parquet"))


def has_expected_ranks(out, simulations):
    expected = assess_study(simulations=simulations).records["rank"]
    return read_ranks(out)["rank"].tolist() == expected.ravel().tolist()


def test_running_study_is_locked_reportable_and_resumable(tmp_path, count_fits):
    study, out = write_study(tmp_path, **SLOW_STUDY), tmp_path / "out"
    with start_run(study, "--out", out) as process:
        wait_until(lambda: len(list_batches(out)) >= 3)
        os.killpg(process.pid, signal.SIGSTOP)
        second = run_cli("run", study, "--out", out)
        assert second.returncode == 1 and "Another run is using" in second.stderr
        interim = run_cli("report", out)
        assert interim.returncode == 4 and "unfinished" in interim.stdout
    count_fits()
    stored_count = len(read_records(list_batches(out)[0].parent))
    assert run_cli("run", study, "--out", out).returncode == 0
    assert count_fits() == 60 - stored_count and has_expected_ranks(out, 60)


def test_interim_report_is_replaced_by_final_report(tmp_path):
    study, out = write_study(tmp_path, **SLOW_STUDY), tmp_path / "out"
    with start_run(study, "--out", out) as process:
        wait_until(lambda: list_batches(out))
        os.killpg(process.pid, signal.SIGSTOP)
        run_cli("report", out)
        os.killpg(process.pid, signal.SIGCONT)
        assert process.wait() == 0 and read_summary(out)["simulations"]["used"] == 60


def test_run_replaces_damaged_batches(tmp_path, count_fits):
    study, out = write_study(tmp_path, batch_size=10), tmp_path / "out"
    run_cli("run", study, "--out", out)
    truncated, corrupted = (
        next(out.glob(f"batches/*/{name}.parquet")) for name in ("2-11", "22-29")
    )
    truncated.write_bytes(truncated.read_bytes()[:-200])
    content = bytearray(corrupted.read_bytes())
    content[
        content.index(np.float64(assess_study(simulations=23).records["truth"][22, 0]).tobytes())
    ] ^= 1
    corrupted.write_bytes(content)
    count_fits()
    process = run_cli("run", study, "--out", out)
    assert (
        process.returncode == 0
        and f"Batch {truncated.name} is truncated or damaged" in process.stderr
    )
    assert count_fits() == 18 and has_expected_ranks(out, 30)


def test_run_resumes_after_failed_write(tmp_path, count_fits):
    study, out = write_study(tmp_path, simulations=400), tmp_path / "out"

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    process = run_cli("run", study, "--out", out, preexec_fn=limit_file_size)
    assert process.returncode == 1 and ".parquet: " in process.stderr
    assert len(list_batches(out)) == 1 and not list(out.rglob(".partial-*"))
    count_fits()
    assert run_cli("run", study, "--out", out).returncode == 0 and count_fits() == 398


def test_full_disk_is_not_recorded_as_failed_fit(tmp_path):
    study = write_study(tmp_path)
    with (tmp_path / "normal.py").open("a") as model:
        model.write("def fit(rng, data, draws):\n    Path('/dev/full').write_text('draws')\n")
    process = run_cli("run", study, "--out", tmp_path / "out")
    assert process.returncode == 1 and "No space left on device. Free some" in process.stderr
    assert not list_batches(tmp_path / "out")


@pytest.mark.parametrize("name", ["report.html", "figures/mine.png", "run.json"])
def test_foreign_file_is_never_overwritten(tmp_path, name):
    foreign_file = tmp_path / "out" / name
    foreign_file.parent.mkdir(parents=True)
    foreign_file.write_text("mine")
    process = run_cli("run", write_study(tmp_path), "--out", tmp_path / "out")
    assert process.returncode == 2 and "was not written by a flatrank study" in process.stderr
    assert foreign_file.read_text() == "mine"


def test_output_directory_can_hold_the_study(tmp_path):
    assert run_cli("run", write_study(tmp_path), "--out", tmp_path).returncode == 0
    assert (tmp_path / "normal.py").exists() and (tmp_path / "study.yaml").exists()


@pytest.mark.cmdstan
@pytest.mark.parametrize("whole_group", [True, False])
def test_interrupt_terminates_cmdstan(tmp_path, whole_group):
    study = ROOT / "examples/eight_schools/right.yaml"
    settings = "--set", "sampler.iter_warmup=100000000", "--set", "backend=cmdstan"
    with start_run(study, "--out", tmp_path, *settings) as process:
        descendants = []

        def is_cmdstan_running():
            with suppress(psutil.Error):
                descendants[:] = psutil.Process(process.pid).children(recursive=True)
                return any("num_warmup=100000000" in each.cmdline() for each in descendants)

        wait_until(is_cmdstan_running)
        (os.killpg if whole_group else os.kill)(process.pid, signal.SIGINT)
        assert process.wait(60) == 130 and "Traceback" not in process.stderr.read()
        _, alive = psutil.wait_procs(descendants, timeout=5)
        assert not [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]


def test_sigterm_to_python_caller_leaks_no_process_or_directory(tmp_path, monkeypatch, count_fits):
    (temp_directory := tmp_path / "temp files").mkdir()
    monkeypatch.setenv("TMPDIR", str(temp_directory))
    study = write_study(tmp_path, sampler={"options": {"fault": "hang"}})
    script = f"import flatrank; flatrank.calibrate({str(study)!r})"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as caller:
        wait_until(count_fits)
        descendants = psutil.Process(caller.pid).children(recursive=True)
        caller.terminate()
    _, alive = psutil.wait_procs(descendants, timeout=30)
    assert len(descendants) >= 3  # Snakemake, a job and its worker
    assert not [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]

    # This run also has a home directory that cannot be created.
    monkeypatch.setenv("HOME", str(study / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert run_cli("run", write_study(tmp_path), cwd=tmp_path).returncode == 0
    assert not list(temp_directory.iterdir())


def test_write_error_in_the_report_gives_one_line(tmp_path):
    def limit_file_size():  # the batches are smaller than this, and a figure is larger
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    process = run_cli("run", write_study(tmp_path), cwd=tmp_path, preexec_fn=limit_file_size)
    assert process.returncode == 1 and len(list_batches(tmp_path / "results/study")) == 2
    assert process.stderr.splitlines()[-1].endswith("File too large.")
    assert not (tmp_path / "results/study/summary.json").exists()
