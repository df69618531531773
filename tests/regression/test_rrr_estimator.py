import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from flatrank import InputError, ReducedRankRegression
from flatrank.regression import summaries

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::flatrank.regression.DataWarning"),
]


def create_estimator(rank=2, **parameters):
    return ReducedRankRegression(rank, max_sweeps=1, n_jobs=1, **parameters)


def simulate_table(n=60, p=5, c=4, rank=2, noise=0.3, seed=0):
    """Predictors, outcomes and the outcomes' true means, with 300 more rows to test on."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n + 300, p))
    scores = x @ np.linalg.qr(rng.normal(size=(p, rank))).Q
    mean = 10 + 2 * scores @ np.linalg.qr(rng.normal(size=(c, rank))).Q.T
    return x, mean + noise * rng.normal(size=mean.shape), mean


@pytest.fixture(scope="module")
def frames():
    x, y, _ = simulate_table(n=0)
    x = pd.DataFrame(x * [1, 10, 100, 0.1, 1] + 50, columns=list("abcde"))
    x["site"] = np.resize(["north", "south", "west"], len(x))
    y = pd.DataFrame(y * [1, 1000, 0.01, 1], columns=list("pqrs"))
    y["p"] += 2 * (x["site"] == "west")
    return x, y


@pytest.fixture(scope="module")
def fitted(frames):
    return ReducedRankRegression(4, n_jobs=1).fit(*frames)


@parametrize_with_checks([create_estimator(rank=1)])
def test_passes_scikit_learn_checks(estimator, check, short_chains):
    check(estimator)


def test_runs_in_cross_validated_pipeline(short_chains):
    x, y, _ = simulate_table()
    scores = cross_val_score(
        make_pipeline(StandardScaler(), create_estimator()), x[:60], y[:60], cv=3
    )
    assert scores.min() > 0.8


def test_matches_least_squares_with_many_rows(frames, fitted):
    x, y = frames
    coded = pd.get_dummies(x, drop_first=True).astype(float)
    oracle = LinearRegression().fit(coded, y)
    inverse = np.linalg.inv(np.cov(coded.T) * (len(x) - 1))
    errors = np.outer(np.sqrt(inverse.diagonal()), (y - oracle.predict(coded)).std())
    actual = fitted.coefficients()
    assert fitted.converged_
    assert actual.index[-1] == ("site=west", "s")
    assert np.abs((fitted.coef_ - oracle.coef_).T / errors).max() < 1
    # site=south has no effect, so its prior shrinks it.
    np.testing.assert_allclose(actual["sd"][:20], errors[:5].ravel(), rtol=0.25)
    np.testing.assert_allclose(actual["upper"] - actual["lower"], 3.29 * actual["sd"], rtol=0.1)
    np.testing.assert_allclose(fitted.predict(x), coded @ fitted.coef_.T + fitted.intercept_)


def test_arviz_draws_keep_names_and_units(fitted):
    draws = fitted.to_arviz()["posterior"]
    assert draws["coefficient"].dims == ("chain", "draw", "predictor", "outcome")
    west = draws["coefficient"].sel(predictor="site=west", outcome="p")
    assert float(west.mean()) == pytest.approx(2, abs=0.15)
    np.testing.assert_allclose(draws["sigma"].mean(["chain", "draw"]), [0.3, 300, 0.003, 0.3], 0.2)


def test_predict_matches_columns_by_name(frames, fitted):
    x = frames[0][:5]
    shuffled = x[x.columns[::-1]].assign(extra="word")
    pd.testing.assert_frame_equal(fitted.predict_frame(shuffled), fitted.predict_frame(x))
    with pytest.raises(InputError, match="no column 'b'"):
        fitted.predict(x.drop(columns="b"))


def test_result_is_invariant_to_units_column_order_and_threads(frames, short_chains):
    x, y = frames[0][:40], frames[1][:40]
    first = create_estimator().fit(x, y)
    other_x = x[x.columns[::-1]].assign(a=x["a"] * 1024)
    second = create_estimator().set_params(n_jobs=2).fit(other_x, y[y.columns[::-1]] * 8)
    np.testing.assert_allclose(second.predict(other_x)[:, ::-1] / 8, first.predict(x), rtol=1e-6)
    one, two = (
        summaries.compute_factors(fit.fitted_model_.posterior, fit._prepare_prediction(data), 2)
        for fit, data in [(first, x), (second, other_x)]
    )
    np.testing.assert_allclose(two.loadings[:, ::-1], one.loadings, atol=1e-4)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_auto_rank_is_correct_and_intervals_cover(rank, short_chains):
    x, y, _ = simulate_table(n=80, p=8, c=5, rank=rank)
    fit = create_estimator("auto").fit(x[:80], y[:80])
    lower, upper = fit.predict_interval(x[80:])
    assert fit.rank_ == rank
    assert 0.85 < np.mean((lower < y[80:]) & (y[80:] < upper)) < 0.95


def test_fit_is_robust_to_outliers_and_missing_values(short_chains):
    x, y, mean = simulate_table()
    contaminated, uniforms = y[:60].copy(), np.random.default_rng(1).random((60, 4))
    contaminated[uniforms < 0.05] += 15
    contaminated[uniforms > 0.9] = np.nan
    contaminated[0], contaminated[1, 1], contaminated[2] = np.nan, 1e30, -20
    clean, robust = (
        np.mean((create_estimator().fit(x[:60], outcomes).predict(x) - mean) ** 2)
        for outcomes in (y[:60], contaminated)
    )
    assert robust < 2 * clean < 0.02


def test_horseshoe_recovers_sparse_support(short_chains):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 60))
    y = np.outer(x[:, 7] - x[:, 20], [1, -2, 1]) + 0.3 * rng.normal(size=(30, 3))
    fit = create_estimator(1, prior="horseshoe").fit(x, y)
    ranking = summaries.compute_importance(
        fit.fitted_model_.posterior, fit.fitted_model_.design, fit._prepare_prediction(x)
    )
    assert set(ranking["predictor"][:2]) == {"x7", "x20"}
    assert ranking["importance"][2] < 0.1 * ranking["importance"][1]


def test_handles_collinear_predictors_and_exact_fit(short_chains):
    x, _, mean = simulate_table()
    x = np.column_stack([x, x[:, 0], x[:, 1] + x[:, 2], np.ones(len(x))])
    fit = create_estimator().fit(x[:60], mean[:60])
    np.testing.assert_allclose(fit.predict(x), mean, atol=0.01)
    assert not fit.coef_[:, -1].any()


def test_unconverged_fit_warns(short_chains):
    x, y, _ = simulate_table()
    with pytest.warns(ConvergenceWarning, match="has not converged"):
        assert not create_estimator().fit(x[:20], y[:20]).converged_


@pytest.mark.parametrize(
    ("parameters", "shape", "message"),
    [
        ({"rank": 5}, (20, 4, 3), "from 1 to 3"),
        ({"prior": "lasso"}, (20, 4, 3), "prior must be"),
        ({}, (2, 4, 3), "needs 3 rows"),
        ({}, (1100, 1000, 2), "exceeds this model's limit"),
        ({}, (10_001, 2, 200), "exceeds this model's limit"),
        ({}, (5, 20_001, 2), "exceeds the limit"),
        ({}, (5, 2, 201), "the limit is 1 to 200"),
    ],
)
def test_rejects_invalid_parameters_and_sizes(parameters, shape, message):
    rng, (n, p, c) = np.random.default_rng(0), shape
    with pytest.raises(InputError, match=message):
        ReducedRankRegression(**parameters).fit(rng.random((n, p)), rng.random((n, c)))
