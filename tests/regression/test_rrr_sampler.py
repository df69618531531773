"""The sampler against dense algebra and against the prior. The shipped studies test it in depth."""

import itertools
import runpy

import numpy as np
import pytest
from scipy import stats

from flatrank.regression.cross_validation import score_residuals
from flatrank.regression.metadata import RankScores
from flatrank.regression.rrr import decomposition, factors, leverage, patterns
from flatrank.regression.rrr.chain import GibbsChain
from flatrank.regression.rrr.initialisation import create_initial_state
from flatrank.regression.rrr.model import (
    INTERCEPT_SD,
    compute_prior_sd,
    create_problem,
)
from flatrank.study.bundled import get_project_root

SHAPES = [(9, 4), (5, 11)]


def create_random_state(n, p, c=3, k=2):
    rng = np.random.default_rng(n)
    y = rng.normal(size=(n, c))
    y[1, 0] = np.nan
    problem = create_problem(rng.normal(size=(n, p)), y, k, False, np.zeros(y.shape, bool), False)
    state = create_initial_state(problem, k, rng)
    state.weights[:] = rng.uniform(0.3, 2, n)
    state.noise.precision[:] = stats.wishart.rvs(c + 2, np.eye(c), random_state=rng)
    return problem, state


def compute_dense_covariance(problem, state):
    """Of the table's cells, row after row, with G and the intercept integrated out."""
    x = problem.x.T * compute_prior_sd(problem, state)
    rows = np.diag(1 / state.weights) + INTERCEPT_SD**2
    noise = np.kron(rows, np.linalg.inv(state.noise.precision))
    return noise + np.kron(x @ x.T, state.right.T @ state.right)


@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_marginal_likelihood_matches_dense_gaussian(n, p):
    problem, state = create_random_state(n, p)
    decomposed = decomposition.decompose_predictors(problem, state)
    factor_eigenvalues, _, weighted = factors.diagonalise_factors(state)
    linear_terms = weighted @ decomposed.projected_y.T
    actual = [
        factors.compute_log_marginal(
            linear_terms, factor_eigenvalues, decomposed.eigenvalues, multiplier
        )
        for multiplier in (1, 3)
    ]
    dense = [
        stats.multivariate_normal.logpdf(
            state.imputed_y.ravel(),
            cov=compute_dense_covariance(problem, state._replace(scale=state.scale * multiplier)),
        )
        for multiplier in (1, 3)
    ]
    assert np.diff(actual) == pytest.approx(np.diff(dense))


@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_cell_conditionals_match_dense_gaussian(n, p, monkeypatch):
    problem, state = create_random_state(n, p)
    dense = np.linalg.inv(compute_dense_covariance(problem, state))
    cells = iter(range(state.imputed_y.size))

    def compare_and_move(rng, observed, outlier_density, centre, precision):
        cell, values = next(cells), state.imputed_y.ravel()
        assert precision == pytest.approx(dense[cell, cell])
        assert centre == pytest.approx(values[cell] - dense[cell] @ values / dense[cell, cell])
        return centre + 1

    monkeypatch.setattr(leverage, "_draw_cell", compare_and_move)
    decomposed = decomposition.decompose_predictors(problem, state)
    leverage.redraw_cells(None, problem, state, decomposed)
    assert next(cells, None) is None
    fresh = decomposition.decompose_predictors(problem, state)
    np.testing.assert_allclose(decomposed.projected_y, fresh.projected_y, atol=1e-8)
    np.testing.assert_allclose(decomposed.whitened_y, fresh.whitened_y)


def test_outlier_patterns_match_enumerated_posterior():
    rng, covariance = np.random.default_rng(0), 0.2 * np.eye(4) + 0.8
    y = np.vstack([[2.5, -1.0, 0.5, np.nan], rng.normal(size=(3, 4))])
    problem = create_problem(rng.normal(size=(4, 1)), y, 1, False, np.zeros(y.shape, bool), False)
    state = create_initial_state(problem, 1, rng)
    state.noise.precision[:], state.outlier_rate[0] = np.linalg.inv(covariance), 0.2
    exact = []
    for is_outlier in map(np.array, itertools.product([False, True], repeat=3)):
        inliers = np.flatnonzero(~is_outlier)
        shape = covariance[np.ix_(inliers, inliers)]
        density = (
            stats.multivariate_t.pdf(y[0, inliers], None, shape, state.nu[0]) if len(inliers) else 1
        )
        exact.append(density * np.prod(stats.cauchy.pdf(y[0, :3], scale=3)[is_outlier] / 4))
    pattern_codes, residuals = [], state.imputed_y.copy()
    for _ in range(4000):
        patterns.update_outlier_patterns(rng, problem, state, residuals)
        pattern_codes.append((state.imputed_y[0, :3] != y[0, :3]) @ [4, 2, 1])
    frequencies = np.bincount(pattern_codes, minlength=8) / len(pattern_codes)
    np.testing.assert_allclose(frequencies, np.divide(exact, sum(exact)), atol=0.04)
    np.testing.assert_allclose(residuals, state.imputed_y, atol=1e-9)


@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_whitened_residuals_match_explicit_residuals_after_scale_change(n, p):
    rng, (problem, state) = np.random.default_rng(0), create_random_state(n, p)
    decomposed = decomposition.decompose_predictors(problem, state)
    coordinates = factors.draw_coordinates(rng, problem, state, decomposed)
    assert state.scale[0] != decomposed.initial_scale
    actual = decomposition.compute_whitened_residuals(state, decomposed, coordinates)
    decomposition.restore_weights(rng, problem, state, decomposed, coordinates)
    residuals = state.imputed_y - problem.x.T @ state.left.T @ state.right
    row_covariance = np.diag(1 / state.weights) + INTERCEPT_SD**2
    expected = residuals.T @ np.linalg.solve(row_covariance, residuals)
    np.testing.assert_allclose(actual @ actual.T, expected, rtol=1e-6)


@pytest.fixture
def config_on_path(monkeypatch):
    monkeypatch.syspath_prepend(get_project_root() / "config")


def compute_rank_p_values(horseshoe, noise_factor=1):
    study = runpy.run_path(str(get_project_root() / "config" / "rrr_table_simulator.py"))
    fixed = {"rows": [4, 12], "p": 5, "c": 2, "k": 2, "missing": 0.1, "horseshoe": horseshoe}
    ranks = []
    for rng in np.random.default_rng(1).spawn(120):
        truth, data = study["draw"](rng, fixed)
        problem = create_problem(
            data["X"],
            data["Y"] * noise_factor,
            2,
            horseshoe,
            data["protected"] > 0,
            data["gaussian"],
        )
        chain = GibbsChain(problem, 2, rng)
        chain.sample_draws(1, 50)
        draws = chain.sample_draws(19, 8)
        pairs = [
            ((draws.left @ draws.right)[:, 0, 0], truth["C"][0, 0]),
            (draws.intercept[:, 0], truth["intercept"][0]),
            (draws.sigma[:, 1], np.sqrt(truth["Sigma"][1, 1])),
            (draws.nu - problem.min_nu, truth["nu_excess"]),
        ]
        ranks.append([(np.sum(drawn < true) + rng.random()) / 20 for drawn, true in pairs])
    return stats.kstest(np.array(ranks), "uniform").pvalue


@pytest.mark.parametrize("horseshoe", [False, True])
def test_ranks_are_uniform(horseshoe, config_on_path):
    assert compute_rank_p_values(horseshoe).min() > 0.001


def test_ranks_are_not_uniform_under_wrong_model(config_on_path):
    assert compute_rank_p_values(False, noise_factor=1.5).min() < 0.001


@pytest.mark.parametrize(
    ("difference", "error", "rank", "factors"),
    [
        ([-90, -30, 0, -0.5, -2], [9, 5, 0, 1, 1], 2, 3),
        ([-90, -4, -3, -2, 0], [9, 5, 4, 3, 0], 1, 4),
        ([-90, -30, 0], [9, 5, 0], 2, 2),
        ([0, -3, -5], [0, 1, 1], 0, 1),
        ([-2, -1.5, 0], [3, 1, 0], 0, 2),
    ],
)
def test_chooses_smallest_adequate_rank(difference, error, rank, factors):
    scores = RankScores(difference, error, fold_count=10)
    assert (scores.rank, scores.factor_count) == (rank, factors)


def test_extreme_residual_does_not_determine_rank():
    noise = np.random.default_rng(0).normal(size=(60, 3))
    residuals = np.stack([3 * noise, 2 * noise, noise])
    residuals[2, 0, 0] = 1000
    assert score_residuals(iter(residuals), np.zeros(3, bool), 10).rank == 2
