"""A new invocation retries the failures that may end otherwise, and keeps everything else."""

import logging

import numpy as np
import pytest
from job_support import run_jobs
from support import assess_study, write_study

SOMETIMES_FAILING_FIT = """
def fit_or_fail(rng, data, draws):
    result = fit(rng, data, draws)
    if data["y"][0, 0] > {threshold}:
        {statement}
    return result
"""


def write_failing_study(directory, statement, threshold=3, **keys):
    path = write_study(directory, model="normal.py:fit_or_fail", simulations=100, **keys)
    with (directory / "normal.py").open("a") as file:
        file.write(SOMETIMES_FAILING_FIT.format(statement=statement, threshold=threshold))
    return path


def count_failures(records):
    return int((records["status"] != "ok").sum())


def assert_equals_clean_run(records):
    expected = assess_study(simulations=len(records)).records
    assert np.array_equal(records["rank"], expected["rank"])


def test_missing_file_is_retried_once_it_exists(tmp_path, count_fits):
    study = write_failing_study(tmp_path, f"open({str(tmp_path / 'table.txt')!r}).close()")
    failure_count = count_failures(run_jobs(study))
    assert 0 < failure_count <= 5 and count_fits() >= 100 + failure_count
    (tmp_path / "table.txt").touch()
    records = run_jobs(study)
    assert count_fits() == failure_count
    assert_equals_clean_run(records)


def test_rare_error_of_the_model_is_counted_and_not_retried(tmp_path, count_fits, caplog):
    caplog.set_level(logging.INFO, "flatrank")
    study = write_failing_study(tmp_path, "raise ValueError('singular')")
    records = run_jobs(study)
    counts = f"{count_failures(records)} of {len(records)} simulations"
    assert f"{counts} have status fit_failed" in caplog.text and "singular" in caplog.text
    count_fits()
    run_jobs(study)
    assert count_fits() == 0


def test_any_error_that_rules_out_a_pass_is_retried(tmp_path, monkeypatch):
    study = write_failing_study(tmp_path, "os.environ['SOLVER_LICENCE']", threshold=-99)
    assert count_failures(run_jobs(study)) == 16
    monkeypatch.setenv("SOLVER_LICENCE", "1")
    assert_equals_clean_run(run_jobs(study))


def test_higher_timeout_retries_only_the_timeouts(tmp_path, count_fits):
    study = write_failing_study(tmp_path, "time.sleep(float(os.getenv('DELAY', 0)))", 3.3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DELAY", "600")
        failure_count = count_failures(run_jobs(study, {"protocol.timeout": 2}))
    count_fits()
    run_jobs(study, {"protocol.timeout": 2})
    assert failure_count > 0 and count_fits() == 0
    records = run_jobs(study, {"protocol.timeout": 60})
    assert count_fits() == failure_count and count_failures(records) == 0


def test_more_extensions_keep_usable_fits_and_fewer_start_afresh(tmp_path):
    study = write_study(tmp_path, sampler={"options": {"rho": 0.72}})
    before = run_jobs(study, {"protocol.max_extensions": 1})
    after = run_jobs(study, {"protocol.max_extensions": 4})
    is_usable = before["status"] == "ok"
    assert 0 < is_usable.sum() < len(before) and count_failures(after) == 0
    kept = after.select_rows(np.isin(after["simulation"], before["simulation"][is_usable]))
    assert np.array_equal(kept["seconds"], before["seconds"][is_usable])
    lowered = run_jobs(study, {"protocol.max_extensions": 1})
    assert lowered["status"].tolist() == before["status"].tolist()


def test_sampler_that_always_hangs_is_tried_twice_and_the_key_is_named(tmp_path, caplog):
    caplog.set_level(logging.INFO, "flatrank")
    study = write_study(tmp_path, sampler={"options": {"fault": "hang"}}, protocol={"timeout": 0.2})
    assert run_jobs(study)["status"].tolist() == ["timed_out"] * 2
    assert "raise protocol.timeout from 0.2" in caplog.text
