import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import MultiTaskLassoCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

from flatrank import InputError, SparseReducedRankRegression
from flatrank.cli.regression import commands
from flatrank.regression.report.build import build_model_sections

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::flatrank.regression.DataWarning"),
]
ACTIVE = ["g0", "g1", "g2", "g3"]


def create_estimator(**parameters):
    return SparseReducedRankRegression(max_sweeps=1, n_jobs=1).set_params(**parameters)


def simulate_table(n=50, p=70):
    """Rank 2, from four correlated predictors, with intercepts."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p)) + 0.6 * rng.normal(size=(n, 1)) + 4
    c = np.zeros((p, 5))
    c[:4] = np.array([[2, 0], [1, 1], [0, -2], [-1, 1]]) @ [[1, 1, 0, -1, 1], [0, 1, 1, 1, -1]]
    y = x @ c + 10 + rng.normal(0, 0.5, (n, 5))
    return pd.DataFrame(x).add_prefix("g"), pd.DataFrame(y, columns=list("abcde")), c


@pytest.fixture(scope="module")
def fitted():
    return SparseReducedRankRegression(n_jobs=1).fit(*simulate_table()[:2])


def test_recovers_support_and_rank_with_lower_error_than_lasso(fitted):
    x, y, c = simulate_table()
    assert fitted.converged_
    assert (fitted.rank_, sorted(fitted.selected_[:4])) == (2, ACTIVE)
    assert fitted.support_.sum() == len(fitted.selected_) <= 6
    lasso = MultiTaskLassoCV().fit(x, y)
    for estimate in (fitted.coef_, fitted.sparse_coef_):
        assert np.mean((estimate.T - c) ** 2) < np.mean((lasso.coef_.T - c) ** 2) / 2
    assert np.linalg.matrix_rank(fitted.sparse_coef_) == 2
    assert (fitted.sparse_coef_.any(axis=0) == fitted.support_).all()


def test_entrywise_prior_and_paper_rule_agree_with_defaults(fitted):
    other = create_estimator(shrinkage="entries", rank_rule="paper").fit(*simulate_table()[:2])
    assert (other.rank_, sorted(other.selected_[:4])) == (2, ACTIVE)
    assert np.allclose(other.coef_, fitted.coef_, atol=0.15)
    assert (
        other.fitted_model_.selection.singular_values.threshold
        < fitted.fitted_model_.selection.singular_values.threshold / 2
    )


def test_pure_noise_gives_rank_zero():
    x, y = simulate_table()[0], np.random.default_rng(1).normal(size=(50, 2))
    empty = create_estimator().fit(x, y)
    assert (empty.rank_, empty.selected_, empty.sparse_coef_.any()) == (0, [], False)
    selected, rank = build_model_sections(empty.fitted_model_)
    assert "No predictor" in selected.paragraphs[0] and "The rank is 0" in rank.paragraphs[0]


def test_handles_duplicate_constant_and_rescaled_columns():
    x, y, c = simulate_table()
    scales = np.array([1e-9, 1, 1e3, 1e12, 1])
    estimator = create_estimator().fit(x.assign(copy=x["g0"], constant=7.0), y * scales)
    estimate = estimator.coef_.T / scales
    assert estimator.rank_ == 2 and {"g0", "copy"} <= set(estimator.selected_)
    assert np.allclose(estimate[[0, -2]], c[0] / 2, atol=0.3)
    assert np.allclose(estimate[1:-2], c[1:], atol=0.3)
    assert not estimate[-1].any() and not estimator.support_[-1]


@pytest.mark.parametrize("shape", [(35, 5), (35, 40)])
def test_recovers_noise_free_outcomes(shape):
    x, _, c = simulate_table(*shape)
    assert np.allclose(create_estimator().fit(x, x @ c).coef_.T, c, atol=0.05)


def test_result_depends_on_seed_but_not_thread_count():
    x, y, _ = simulate_table(35, 6)
    first, same, other = (
        create_estimator(rank=1, **overrides).fit(x, y)
        for overrides in ({}, {"n_jobs": 2}, {"random_state": 2})
    )
    assert (first.coef_ == same.coef_).all() and (first.coef_ != other.coef_).all()
    assert first.rank_ == first.fitted_model_.posterior.draws.right.shape[1] == 1


def test_runs_in_pipeline_with_one_outcome():
    x, y, _ = simulate_table(70, 8)
    assert (
        cross_val_score(make_pipeline(StandardScaler(), create_estimator()), x, y["a"], cv=2).min()
        > 0.9
    )


def test_report_flags_rank_equal_to_max_rank():
    capped = create_estimator(max_rank=1).fit(*simulate_table(35, 6)[:2])
    assert "Raise --max-rank" in build_model_sections(capped.fitted_model_)[1].paragraphs[-1]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"shrinkage": "row"}, "shrinkage must be 'rows' or 'entries'"),
        ({"rank_rule": None}, "rank_rule must be"),
        ({"max_rank": 0}, "max_rank must be"),
        ({"rank": 6}, "from 1 to 5"),
    ],
)
def test_rejects_invalid_parameters(parameters, message):
    with pytest.raises(InputError, match=message):
        create_estimator(**parameters).fit(*simulate_table()[:2])


def test_rejects_table_above_size_limit():
    x, y, _ = simulate_table(401, 10_000)
    with pytest.raises(InputError, match="401 rows by 10,000 predictors exceeds"):
        create_estimator().fit(x.to_numpy(), y)


def test_command_line_matches_python_api(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y, _ = simulate_table()
    x.rename(columns={"g0": "<b>g0"}).to_csv("x.csv", index=False)
    y.to_csv("y.csv", index=False)
    for command in [
        "fit x.csv y.csv --model bsml --cores 1 --out fit",
        "predict fit x.csv --out p",
    ]:
        assert CliRunner().invoke(commands, command, catch_exceptions=False).exit_code == 0
    assert np.allclose(pd.read_csv("p")[y.columns], fitted.predict(x), atol=0.1)
    loaded = SparseReducedRankRegression.load("fit")
    assert np.allclose(loaded.sparse_coef_, fitted.sparse_coef_, atol=0.05)
    assert list(pd.read_csv("fit/selected.csv")["predictor"]) == loaded.selected_
    page = (tmp_path / "fit" / "report.html").read_text()
    assert "The rank is 2." in page and "&lt;b&gt;g0" in page and "<b>g0" not in page
