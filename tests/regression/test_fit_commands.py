import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from flatrank import InputError, ReducedRankRegression
from flatrank.cli import main
from flatrank.regression import chains

FIXTURE = Path(__file__).parents[1] / "fixtures" / "fit-v1"
BSML_FIXTURE = FIXTURE.with_name("fit-bsml-v1")
MARKUP_NAME = "=<script>$x$"
pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::flatrank.regression.DataWarning"),
]


def run_cli(*arguments):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as exit_info:
        patch.setattr(sys, "argv", ["flatrank", *map(str, arguments)])
        patch.setattr("signal.signal", lambda *_: None)
        main()
    return exit_info.value.code


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fit")
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(40, 2)), columns=["dose", MARKUP_NAME])
    data.insert(0, "plot", [f"p{row}" for row in range(40)])
    data["mass"] = 100 + 10 * data["dose"] + rng.normal(size=40)
    data["size"] = 3 - data["dose"] + 0.2 * rng.normal(size=40)
    data.loc[5, "mass"] = 1000
    data.to_csv(directory / "data.csv", index=False)
    assert run_fit(directory, directory / "out") == 0
    return directory


def run_fit(directory, out, *options):
    return run_cli("fit", directory / "data.csv", "--outcomes", "mass,size", "--out", out, *options)


def test_fit_writes_report_and_tables(directory):
    page = (directory / "out" / "report.html").read_text()
    assert "<h1>Converged" in page and "Rank 1 was chosen" in page
    assert "<script>" not in page and "=&lt;script&gt;" in page
    coefficients = pd.read_csv(directory / "out" / "coefficients.csv", index_col=[0, 1])
    assert coefficients.loc[("dose", "mass"), "estimate"] == pytest.approx(10, abs=0.5)
    assert pd.read_csv(directory / "out" / "importance.csv")["predictor"].tolist() == [
        "dose",
        f"'{MARKUP_NAME}",
    ]
    outliers = pd.read_csv(directory / "out" / "outliers.csv")
    assert outliers[["row", "outcome"]].to_numpy().tolist() == [[7, "mass"]]


def test_predict_matches_columns_by_name_and_copies_ids(directory, tmp_path):
    (tmp_path / "new.tsv").write_text(f"{MARKUP_NAME}\tplot\tdose\n0\tq1\t1\n0\tq2\t-1\n")
    for _ in range(2):  # its own output may be replaced
        assert (
            run_cli("predict", directory / "out", tmp_path / "new.tsv", "--out", tmp_path / "p")
            == 0
        )
    predictions = pd.read_csv(tmp_path / "p", index_col="plot")
    assert list(predictions) == [
        y + end for y in ("mass", "size") for end in ("", "_lower", "_upper")
    ]
    np.testing.assert_allclose(predictions.loc[["q1", "q2"], "mass"], [110, 90], atol=0.7)
    np.testing.assert_allclose(predictions["mass_upper"] - predictions["mass_lower"], 3.3, rtol=0.3)


def test_unconverged_refit_is_reported_and_keeps_other_files(
    directory, tmp_path, monkeypatch, capsys
):
    out = shutil.copytree(directory / "out", tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    monkeypatch.setattr(chains, "DRAWS_PER_CHAIN", 20)
    assert run_fit(directory, out, "--model", "rrr-horseshoe", "--rank", 1, "--max-sweeps", 1) == 4
    assert "<h1>Not converged" in (out / "report.html").read_text()
    assert (out / "notes.txt").exists() and not (out / "rank.csv").exists()
    run_cli("predict", out, directory / "data.csv", "--out", tmp_path / "p.csv")
    assert "Warning: The fit has not converged" in capsys.readouterr().err


def test_refuses_to_replace_user_files(directory, tmp_path, capsys):
    user_file = tmp_path / "coefficients.csv"
    user_file.write_text("mine\n")
    assert run_fit(directory, tmp_path) == 2
    assert run_cli("predict", directory / "out", directory / "data.csv", "--out", user_file) == 2
    assert capsys.readouterr().err.count("will not be replaced") == 2
    assert user_file.read_text() == "mine\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "rr"], "Did you mean 'rrr'"),
        (["--rank", "two"], "'auto' or a whole number"),
        (["--shrinkage", "rows"], "does not apply to the model rrr"),
        (["--ignore", "dos"], "no column 'dos'"),
    ],
)
def test_rejects_invalid_options(directory, tmp_path, capsys, options, message):
    assert run_fit(directory, tmp_path / "out", *options) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_loaded_fit_predicts_identically(tmp_path, monkeypatch):
    monkeypatch.setattr(chains, "DRAWS_PER_CHAIN", 20)
    x = np.random.default_rng(0).normal(size=(20, 3))
    with pytest.warns(match="not converged"):
        first = ReducedRankRegression(max_sweeps=1).fit(x[:, :2], x.sum(axis=1))
    first.save(tmp_path)
    second = ReducedRankRegression.load(tmp_path)
    assert second.get_params() == first.get_params()
    pd.testing.assert_frame_equal(second.predict_frame(x[:, 1:]), first.predict_frame(x[:, 1:]))


@pytest.mark.parametrize("fixture", [FIXTURE, BSML_FIXTURE])
def test_format_1_fit_predicts_as_released(tmp_path, fixture):
    assert run_cli("predict", fixture, fixture / "new.csv", "--out", tmp_path / "p.csv") == 0
    expected = pd.read_csv(fixture / "predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "p.csv"), expected, rtol=1e-4)


@pytest.mark.parametrize("fixture", [FIXTURE, BSML_FIXTURE])
def test_format_1_record_round_trips(tmp_path, fixture):
    ReducedRankRegression.load(fixture).save(tmp_path)
    expected, actual = (json.loads((path / "fit.json").read_text()) for path in (fixture, tmp_path))
    if fixture == BSML_FIXTURE:
        expected["parameters"]["noise"] = "diagonal"
    assert actual | {"files": None, "flatrank": None} == expected | {
        "files": None,
        "flatrank": None,
    }


def test_format_1_bsml_fit_keeps_selection_and_redraws(tmp_path):
    estimator = ReducedRankRegression.load(BSML_FIXTURE)
    assert (estimator.selected_, estimator.rank_) == (["a", "c"], 1)
    np.testing.assert_allclose(estimator.sparse_coef_[0, :3], [3.037625, 0, -1.948169], atol=1e-6)
    table = pd.read_csv(BSML_FIXTURE / "table.csv")
    estimator.save(tmp_path, table, table[["mass", "size"]])
    assert pd.read_csv(tmp_path / "selected.csv")["predictor"].tolist() == ["a", "c"]


def test_rejects_newer_format(tmp_path):
    (tmp_path / "fit.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match=r"has format 2.*Upgrade flatrank"):
        ReducedRankRegression.load(tmp_path)


@pytest.mark.parametrize(
    ("name", "message"), [("posterior.npz", "has changed"), ("fit.json", "is damaged")]
)
def test_rejects_damaged_fit(tmp_path, name, message):
    copy = shutil.copytree(FIXTURE, tmp_path / "fit")
    (copy / name).write_bytes((copy / name).read_bytes()[:-20])
    with pytest.raises(InputError, match=message):
        ReducedRankRegression.load(copy)


def test_warnings_and_row_names_reach_terminal_banner_and_predictions(
    input_directory, tmp_path, capsys, short_chains
):
    table = pd.read_csv(input_directory / "trial.csv", index_col="id").rename_axis(None)
    table.loc["S05", "temp"] = -999
    table.assign(batch=1).to_csv(tmp_path / "data.csv", encoding="utf-16")
    run_fit(tmp_path, tmp_path / "out", "--max-sweeps", 1, "--encoding", "utf-16")
    output, page = capsys.readouterr(), (tmp_path / "out" / "report.html").read_text()
    banner = page[page.index("<h1>") : page.index("<h2")].replace("&#39;", "'")
    for text in ["with warnings", "in row 6, 'temp' is -999", "left out: 'batch'", "as row ids"]:
        assert text in banner
        assert text in output.out + output.err or text == "with warnings"
    assert "Held-out R²" in output.out

    table[:2].assign(dose=[5, 7860], batch=1).to_csv(tmp_path / "new.csv")
    assert run_cli("predict", tmp_path / "out", tmp_path / "new.csv", "--out", tmp_path / "p") == 0
    assert "Warning: Extrapolation in 1 of 2 rows: in row 3, 'dose'" in capsys.readouterr().err
    assert pd.read_csv(tmp_path / "p", index_col=0).index.tolist() == ["S01", "S02"]
