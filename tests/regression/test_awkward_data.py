"""Estimates, summaries and warnings of the default models on awkward tables."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression

from flatrank import InputError, ReducedRankRegression, SparseReducedRankRegression
from flatrank.regression import DataWarning, summaries

pytestmark = [
    pytest.mark.usefixtures("short_chains"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::flatrank.regression.DataWarning"),
]


def fit_quickly(x, y, **parameters):
    return ReducedRankRegression(max_sweeps=1, n_jobs=1, **parameters).fit(x, y)


@pytest.fixture
def read_table(input_directory):
    def read_table(name, outcome_count):
        table = pd.read_csv(input_directory / f"{name}.csv")
        table = table.set_index("id") if "id" in table else table
        return table.iloc[:, :-outcome_count], table.iloc[:, -outcome_count:]

    return read_table


def test_estimates_effect_of_minority_group(read_table):
    x, y = read_table("minority_group", 3)
    y.loc[30, "marker"] = 4000
    with pytest.warns(DataWarning, match="Outlying.*'marker' in row 30"):
        effect = fit_quickly(x, y).coefficients().loc[("group=treated", "marker")]
    assert 29 < effect["lower"] < effect["estimate"] < effect["upper"] < 31.5


@pytest.mark.parametrize("name", ["zero_inflated", "rare_binary", "lognormal"])
def test_expected_value_of_skewed_outcome_is_its_mean(read_table, name):
    x, y = read_table(name.replace("lognormal", "rare_binary"), 2)
    if name == "lognormal":
        y["event"] = np.exp(0.6 * x["risk"] + np.random.default_rng(0).normal(size=len(x)))
    with pytest.warns(DataWarning, match="skewed or discrete"):
        estimator = fit_quickly(x, y)
    assert estimator.predict(x)[:, 0].mean() == pytest.approx(y.iloc[:, 0].mean(), rel=0.1)
    slope = estimator.coefficients(0.99).loc[("risk", y.columns[0])]
    assert slope["lower"] < LinearRegression().fit(x, y).coef_[0, 0] < slope["upper"]


def test_bsml_selects_nothing_from_shared_noise_unless_noise_is_diagonal(input_directory):
    x, y = (pd.read_csv(input_directory / f"shared_noise_{name}.csv") for name in "xy")
    default, diagonal = (
        SparseReducedRankRegression(max_sweeps=1, n_jobs=1, **parameters).fit(x, y)
        for parameters in ({}, {"noise": "diagonal"})
    )
    assert (default.selected_, default.rank_) == ([], 0)
    assert len(diagonal.selected_) > 5


@pytest.mark.parametrize("outcome_count", [1, 3])
def test_pure_noise_has_rank_zero(read_table, outcome_count, tmp_path):
    x, y = read_table("no_signal", 3)
    with pytest.warns(DataWarning, match="The rank is 0"):
        estimator = fit_quickly(x, y.iloc[:, :outcome_count])
    assert estimator.rank_ == 0 and estimator.transform(x).shape == (len(x), 0)
    assert estimator.held_out_r_squared_.max() < 0.05


def test_loading_intervals_have_nominal_coverage():
    coefficients = np.array([[1, 1, 0], [0, -1, 0.6], [0, 0, 0]])
    x, is_covered = np.random.default_rng(99).normal(size=(60, 3)), []
    for rng in np.random.default_rng(0).spawn(25):
        model = fit_quickly(x, x @ coefficients + rng.normal(size=(60, 3)), rank=2).fitted_model_
        factors = summaries.compute_factors(
            model.posterior, model.x_scaling.standardise_values(x), 2
        )
        estimate, lower, upper = factors.loadings
        truth = np.linalg.svd((x - x.mean(0)) @ coefficients / model.y_scaling.scale).Vh[:2].T
        truth *= np.sign((truth * estimate).sum(axis=0))
        is_covered.append((lower <= truth) & (truth <= upper))
    assert 0.82 < np.mean(is_covered) < 0.97


def test_held_out_accuracy_matches_new_rows_in_users_column_order():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2300, 3))
    y = np.outer(x[:, 0], [3, 0, 1]) + rng.normal(size=(2300, 3))
    estimator = fit_quickly(x[:300], y[:300])
    expected = 1 - np.mean((estimator.predict(x[300:]) - y[300:]) ** 2, axis=0) / y[300:].var(0)
    np.testing.assert_allclose(estimator.held_out_r_squared_, expected, atol=0.08)


def test_transform_returns_principal_components_of_fitted_values(read_table, tmp_path):
    x, y = read_table("minority_group", 3)
    estimator = fit_quickly(x, y, rank=2)
    fitted = estimator.predict(x) / estimator.fitted_model_.y_scaling.scale
    left, singular_values, _ = np.linalg.svd(fitted - fitted.mean(axis=0), full_matrices=False)
    estimator.save(tmp_path)
    scores = ReducedRankRegression.load(tmp_path).transform(x)
    np.testing.assert_allclose(np.abs(scores), np.abs(left * singular_values)[:, :2], atol=1e-8)


def test_clean_table_gives_no_data_warning(read_table):
    x, y = read_table("trial", 2)
    with warnings.catch_warnings(action="error", category=DataWarning):
        assert fit_quickly(x, y).predict(x.assign(dose=x["dose"] + 2)).shape == y.shape


def test_warns_of_extreme_predictor_value(read_table):
    with pytest.warns(DataWarning, match="in row 4, 'a' is -999"):
        fit_quickly(*read_table("extreme_predictor", 3))


def test_warns_of_constant_and_identifying_columns(read_table):
    x, y = read_table("trial", 2)
    messages = fit_quickly(x.assign(batch=7, label=x.index), y).fitted_model_.warnings
    assert "left out: 'batch'" in messages[0] and "categories of 'label'" in messages[1]


def test_warns_of_curvature():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (150, 1))
    with pytest.warns(DataWarning, match="Misfit for 'y0': the residuals curve"):
        fit_quickly(x, 3 * x + x**2 + 0.3 * rng.normal(size=x.shape))


def test_loaded_fit_warns_of_extrapolation_and_non_convergence(read_table, tmp_path):
    x, y = read_table("trial", 2)
    fit_quickly(x, y).save(tmp_path)
    with pytest.warns(ConvergenceWarning):
        estimator = ReducedRankRegression.load(tmp_path)
    with (
        pytest.warns(ConvergenceWarning),
        pytest.warns(DataWarning, match="row S01, 'dose' is 7860, far outside the fitted range"),
    ):
        estimator.predict_frame(x[:1].assign(dose=7860))


def test_outcome_columns_are_matched_by_name(read_table, tmp_path):
    x, y = read_table("trial", 2)
    estimator, swapped = fit_quickly(x, y), y[["size", "mass"]]
    assert estimator.score(x, swapped) == estimator.score(x, y.to_numpy()) > 0.9
    estimator.save(tmp_path, x, swapped)
    assert pd.read_csv(tmp_path / "outcomes.csv")["r_squared"].min() > 0.9
    with pytest.raises(InputError, match="no column 'mass'"):
        estimator.score(x, y.rename(columns={"mass": "weight"}))


def test_rejects_index_in_another_order_but_accepts_default_index(read_table):
    x, y = read_table("trial", 2)
    with pytest.raises(InputError, match="indexes of X and y disagree"):
        fit_quickly(x, y.sort_values("mass"))
    assert fit_quickly(x, y.reset_index(drop=True)).score(x, y) > 0.9
