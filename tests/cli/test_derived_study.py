"""`flatrank run` and `flatrank init` with a Stan program and its data."""

import json
import shutil

import numpy as np
import pytest
from support import ROOT, assess_study, read_summary, run_cli

from flatrank.analysis.verdict import get_scope
from flatrank.cli.derived_study import write_derived_study
from flatrank.core.errors import InputError
from flatrank.study.loading import read_study

EXAMPLES = ROOT / "examples"


def run_example(name, directory, simulation_count):
    model, data = EXAMPLES / name / "model.stan", EXAMPLES / name / "data.json"
    options = "--simulations", simulation_count, "--set", "fallback=false", "--cores", 1
    process = run_cli("run", model, "--data", data, *options, cwd=directory)
    assert process.returncode == 0, process.stdout + process.stderr
    assert read_summary(directory / "results/model")["scope"] == "sampler"
    assert "An independent simulator would" in process.stdout
    assert process.stderr.count("A simulation takes about") == 1
    return process, (directory / "results/model/quantities.csv").read_text()


def test_correlated_effects_get_a_verdict(tmp_path):
    process, quantities = run_example("correlated_effects", tmp_path, 30)
    assert "b_Intercept" in quantities and "cor_1[1]" in quantities
    assert "posterior SBC" not in process.stdout + process.stderr


def test_flat_priors_get_a_verdict(tmp_path):
    process, quantities = run_example("flat_priors", tmp_path, 30)
    assert "mean_at_2" in quantities and "y_rep" not in quantities
    assert "flat for alpha, beta, sigma" in process.stderr and "posterior SBC" in process.stdout


@pytest.mark.parametrize("name", ["correlated_effects", "flat_priors"])
def test_written_study_gives_the_same_ranks(tmp_path, name):
    shutil.copytree(EXAMPLES / name, tmp_path / name)
    model, data = tmp_path / name / "model.stan", tmp_path / name / "data.json"
    study, simulator, _ = write_derived_study(model, data)
    assert "TODO" not in simulator.read_text()
    written = assess_study(study, simulations=3)
    direct = assess_study(model, data=str(data), simulations=3)
    assert np.array_equal(written.records["rank"], direct.records["rank"])
    assert get_scope(written.study) == "sampler"
    assert get_scope(read_study(study, {"independent_simulator": True})) == "model_and_sampler"
    with pytest.raises(InputError, match=r"almost nothing.*independent_simulator: true"):
        read_study(study, {"protocol": "quick"})
    with pytest.raises(InputError, match="already exists"):
        write_derived_study(model, data)


def test_init_leaves_a_todo_where_derivation_fails(tmp_path):
    (tmp_path / "model.stan").write_text(
        "data { int N; vector[N] y; }\nparameters { real mu; }\n"
        "model { mu ~ normal(0, 1); y ~ normal(mu, 1);\ntarget += normal_lccdf(y[1] | mu, 2); }"
    )
    (tmp_path / "data.json").write_text(json.dumps({"N": 3}))
    process = run_cli("init", "model.stan", "--data", "data.json", cwd=tmp_path)
    assert process.returncode == 0 and "model.stan, line 4" in process.stdout
    source = (tmp_path / "model_simulator.py").read_text()
    assert source.count("TODO") == 1 and "TODO: model.stan, line 4" in source


def test_init_writes_nothing_if_the_data_do_not_match(tmp_path):
    shutil.copy(EXAMPLES / "flat_priors/model.stan", tmp_path)
    (tmp_path / "data.json").write_text(json.dumps({"N": 3, "x": [1, 2]}))
    with pytest.raises(InputError, match="'x' has shape"):
        write_derived_study(tmp_path / "model.stan", tmp_path / "data.json")
    assert {path.name for path in tmp_path.iterdir()} == {"model.stan", "data.json"}
