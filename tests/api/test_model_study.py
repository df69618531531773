"""A study with `models`, through the workflow and the commands that follow a verdict."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from model_studies import EXAMPLE
from support import ROOT, run_cli

import flatrank


def create_item(name, rate, factor=1):
    """One exponential observation, whose rate is known under each model."""
    return {
        "name": name,
        "model": lambda rng, data: np.log(factor * rate) - rate * data["y"],
        "simulator": lambda rng, data: ({}, {"y": rng.exponential(1 / rate)}),
    }


@pytest.fixture(scope="module")
def wrong_result(tmp_path_factory):
    models = [create_item("positive_effect", 1, factor=4), create_item("no_effect", 2)]
    directory = tmp_path_factory.mktemp("wrong")
    return flatrank.calibrate(models=models, simulations=150, out=directory, cores=1)


@pytest.fixture(scope="module")
def stan_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stan")
    arguments = "run", EXAMPLE / "right.yaml", "--out", directory, "--cores", 1
    run_cli(*arguments, "--simulations", 4)
    process = run_cli(*arguments, "--simulations", 8)
    assert process.returncode == 4 and "Reusing 4 simulations" in process.stderr
    return directory


def test_functions_are_calibrated_and_reported(wrong_result):
    with pytest.raises(AssertionError, match="too high, by a factor of about"):
        wrong_result.assert_calibrated()
    [row] = wrong_result.quantities.itertuples()
    assert row.flagged and row.factor_lower < 4 < row.factor_upper
    assert set(wrong_result.simulations["true_model"]) == {"positive_effect", "no_effect"}
    assert wrong_result.ranks.groupby("simulation")["mean"].sum().to_numpy() == pytest.approx(1)
    assert "<h2>Reliability</h2>" in wrong_result.report.read_text()
    assert "data:image/png" in wrong_result._repr_html_()
    wrong_result.plot(ax=(ax := Figure().subplots()))
    assert ax.get_title() == "positive_effect over no_effect"
    with pytest.raises(flatrank.InputError, match="one of reliability, histograms"):
        wrong_result.plot("ecdf")


def test_report_is_redrawn_from_the_batches(wrong_result, tmp_path):
    directory = shutil.copytree(wrong_result.folder, tmp_path / "copy")
    (directory / "summary.json").unlink()
    assert flatrank.load(directory).summary == wrong_result.summary
    assert run_cli("report", directory).returncode == 3
    assert json.loads((directory / "summary.json").read_text()) == wrong_result.summary


def test_replay_repeats_the_marginal_likelihoods(stan_directory):
    assert run_cli("replay", stan_directory, 6).returncode == 0
    stored = flatrank.load(stan_directory).simulations.iloc[6]
    replayed = pd.read_csv(stan_directory / "replay/6/models.csv", index_col="model")
    assert replayed["is_true"].idxmax() == stored["true_model"]
    expected = stored["log_marginal[positive_effect]"]
    assert replayed["log_marginal"]["positive_effect"] == pytest.approx(expected, rel=1e-12)
    with xr.open_datatree(stan_directory / "replay/6/posterior-positive_effect.nc") as tree:
        assert tree["posterior"]["effect"].size == stored["draws"]


def test_studies_of_the_same_models_are_compared(wrong_result, stan_directory, tmp_path):
    comparison = flatrank.compare({"wrong": wrong_result, "stan": stan_directory}, out=tmp_path)
    assert comparison.quantities["flagged"].tolist() == [True, False]
    assert "Overlaid reliability curves" in comparison.report.read_text()
    assert len(comparison.plot().axes[0].lines) == 3
    with pytest.raises(flatrank.InputError, match="All need `models`"):
        flatrank.compare(wrong_result, ROOT / "tests/fixtures/study-v1")
