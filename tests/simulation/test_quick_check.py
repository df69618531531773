"""The protocol `quick`, the cause of a failure, and the probe for unused data."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import NORMAL, ROOT, assess_study, read_ranks, read_summary, run_cli

from flatrank.analysis.selection import StopReason
from flatrank.analysis.verdict import Assessment
from flatrank.core.errors import InputError
from flatrank.simulation.cause import find_cause
from flatrank.simulation.unranked import probe_data
from flatrank.simulation.worker import run_batch
from flatrank.storage.records import combine_records
from flatrank.study.loading import read_study

EXAMPLES = ROOT / "examples"
ROWS_PROGRAM = """
data { int N; vector[N] y; array[N] int is_observed; }
parameters { real mu; }
model { mu ~ std_normal(); for (i in 1:N) if (is_observed[i] && i != %d) y[i] ~ normal(mu, 1); }
"""
ROWS_SIMULATOR = """
def draw(rng, data):
    mu, is_observed = rng.normal(), rng.random(data["N"]) < data["fraction"]
    return {"mu": mu}, {"y": rng.normal(mu, 1, data["N"]), "is_observed": is_observed}
"""


def write_rows_study(directory, skipped_row, **data):
    (directory / "rows.stan").write_text(ROWS_PROGRAM % skipped_row)
    (directory / "rows.py").write_text(ROWS_SIMULATOR)
    files = {"model": f"{directory}/rows.stan", "simulator": f"{directory}/rows.py:draw"}
    return files | {"data": {"N": 60, "fraction": 1} | data}


def assess_with_kernel(name, simulation_count, **kernel):
    study = read_study(EXAMPLES / name, {"protocol": "quick", "simulations": simulation_count})
    defaults = {"metric": "unit_e", "inverse_metric": None, "thin": 1, "label_swaps": []}
    summary = {"kernel": defaults | {"max_treedepth": 3} | kernel}
    records = combine_records(list(run_batch(study, range(simulation_count), summary)))
    return Assessment(study, records, StopReason.FINISHED)


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("eight_schools/centred", "pass"),
        ("mixture/right", "pass"),
        ("change_point/right", "pass"),
        ("mixture/labels_switch", "fail"),
        ("gamma_rate/scale_for_rate", "fail"),
        ("regression/wrong_index", "fail"),
    ],
)
def test_verdict_on_the_gallery(name, verdict):
    assessment = assess_study(EXAMPLES / f"{name}.yaml", protocol="quick", simulations=256)
    assert assessment.verdict == verdict and assessment.max_rank == 15


@pytest.mark.cmdstan
@pytest.mark.parametrize(("prior_rate", "verdict"), [(0.5, "pass"), (0.05, "fail")])
def test_verdict_on_cmdstan(tmp_path, prior_rate, verdict):
    (tmp_path / "s.py").write_text(
        f"def draw(rng, data):\n    x = rng.gamma(3, 1 / {prior_rate})\n"
        "    return {'intensity': x}, {'y': rng.poisson(x, data['N'])}"
    )
    keys = {"backend": "cmdstan", "protocol": "quick", "simulator": f"{tmp_path}/s.py:draw"}
    assessment = assess_study(EXAMPLES / "gamma_rate/right.yaml", simulations=40, **keys)
    assert assessment.verdict == verdict


@pytest.mark.parametrize("step_sizes", [[1e-4], [1.5, 30]], ids=["crawling", "often stuck"])
def test_slow_chains_give_uniform_ranks_and_never_pass(step_sizes):
    assessment = assess_with_kernel("gamma_rate/right.yaml", 500, step_sizes=step_sizes)
    for ranks in assessment.records["rank"].T:
        assert stats.chisquare(np.bincount(ranks, minlength=16)).pvalue > 0.001
    assert assessment.verdict == "inconclusive"
    assert "moved too little to test" in assessment.inconclusive_reasons[0]


def test_truth_outside_the_support_fails(tmp_path):
    keys = write_rows_study(tmp_path, 0, N=2)
    (tmp_path / "rows.stan").write_text(ROWS_PROGRAM.replace("real mu", "real<lower=0> mu") % 0)
    assert assess_study(keys, protocol="quick", simulations=60).verdict == "fail"


def test_unsuitable_study_is_told_what_it_needs(tmp_path):
    with pytest.raises(InputError, match="quick needs a reversible kernel"):
        read_study(NORMAL, {"protocol": "quick"})
    keys = write_rows_study(tmp_path, 0)
    (tmp_path / "rows.py").write_text(ROWS_SIMULATOR.replace('{"mu": mu}', '{"nu": mu}'))
    with pytest.raises(InputError, match=r"every variable of the `parameters` block .* lacks mu"):
        assess_study(keys, protocol="quick")


def test_skipped_row_is_named_and_rules_out_a_pass(tmp_path):
    keys = write_rows_study(tmp_path, 31) | {"protocol": "quick", "simulations": 30}
    assessment = assess_study(keys)
    assert assessment.unused_data_names == ["y[31]"] and assessment.verdict == "inconclusive"
    assert assess_study(keys, unused_data=["y[31]"]).verdict == "pass"


@pytest.mark.parametrize(
    ("condition", "unused_count"), [("i > 0", 0), ("i != 17", 10), ("j != 4", 30), ("j <= i", 45)]
)
def test_screening_of_a_matrix_leads_to_every_unused_element(tmp_path, condition, unused_count):
    keys = write_rows_study(tmp_path, 0)
    (tmp_path / "rows.stan").write_text(f"""
        data {{ matrix[30, 10] y; }} parameters {{ real mu; }}
        model {{ for (i in 1:30) for (j in 1:10) if ({condition}) y[i, j] ~ normal(mu, 1); }}""")
    (tmp_path / "rows.py").write_text(
        "def draw(rng, data): return {'mu': 0.0}, {'y': rng.normal(size=(30, 10))}"
    )
    result = probe_data(read_study(keys), tmp_path)
    assert len(result.unused_names) == unused_count
    assert (result.skipped_count > 0) == (unused_count == 0)


def test_rows_that_are_seldom_read_are_not_named(tmp_path):
    result = probe_data(read_study(write_rows_study(tmp_path, 0, fraction=0.2, N=30)), tmp_path)
    assert result.is_complete and not result.unused_names


@pytest.mark.parametrize(
    ("name", "keys", "cause"),
    [
        ("gamma_rate/scale_for_rate", {"simulations": 60}, "model"),
        ("eight_schools/centred", {"simulations": 30, "protocol.max_extensions": 0}, "sampler"),
    ],
)
def test_cause_tells_model_from_sampler(name, keys, cause):
    assessment = assess_study(EXAMPLES / f"{name}.yaml", **keys)
    assert assessment.verdict != "pass" and find_cause(assessment, None).cause == cause


def test_quick_study_runs_through_the_workflow_and_replays(tmp_path):
    study, options = EXAMPLES / "gamma_rate/right.yaml", ("--quick", "--simulations", 40)
    process = run_cli("run", study, *options, "--set", "batch_size=7", cwd=tmp_path)
    directory = tmp_path / "results/gamma_rate-quick"
    assert process.returncode == 0 and "The sampler was not tested" in process.stdout
    assert read_summary(directory)["scope"] == "model"
    ranks = read_ranks(directory)["rank"].tolist()
    expected = assess_study(study, protocol="quick", simulations=40).records["rank"]
    assert ranks == expected.ravel().tolist()
    assert run_cli("replay", directory, 39).returncode == 0
    assert pd.read_csv(directory / "replay/39/ranks.csv")["rank"].tolist() == ranks[-2:]


def test_failed_study_reports_its_cause(tmp_path):
    study = EXAMPLES / "gamma_rate/scale_for_rate.yaml"
    process = run_cli("run", study, "--set", "backend=stanli", "--out", tmp_path)
    assert process.returncode == 3 and "the model and the simulator disagree" in process.stdout
    assert run_cli("report", tmp_path).stdout == process.stdout
    assert read_summary(tmp_path)["cause"] == "model"
