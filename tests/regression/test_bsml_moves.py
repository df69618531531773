"""Each move leaves the posterior as it is.

A state drawn from the prior is a posterior draw for data simulated from it. After a right move it
still is, so no function of state and data changes in expectation.
"""

import numpy as np
import pytest

from flatrank.regression.bsml.active_set import create_active_set, draw_strong_entries
from flatrank.regression.bsml.centred_data import CentredData
from flatrank.regression.bsml.chain import SparseChain
from flatrank.regression.bsml.collinear_pairs import find_collinear_pairs, swap_collinear_pairs
from flatrank.regression.bsml.entries_joint import draw_columns, select_joint_columns
from flatrank.regression.bsml.entries_sweep import sweep_entries
from flatrank.regression.bsml.model import BsmlProblem, BsmlState, refactorise_state
from flatrank.regression.bsml.outcomes import draw_outcomes
from flatrank.regression.bsml.rows_joint import draw_all_rows
from flatrank.regression.bsml.rows_sweep import sweep_rows
from flatrank.regression.bsml.scale_shear import apply_scale_and_shear_moves, rescale_columns
from flatrank.regression.noise import NoiseState, refresh_precision

N, P, Q, K = 4, 6, 3, 2
BARRIER = 0.05
TRIALS, REPEATS = 1000, 4
MAX_Z_SCORE = 4.2  # for about 200 comparisons


def create_scale_shear_move(rows):
    def apply_move(rng, problem, state):
        active_set = create_active_set(problem, np.array(rows, np.int64))
        apply_scale_and_shear_moves(rng, problem, state, active_set, len(state.local) > 1)

    return apply_move


SHARED = {
    "outcomes": draw_outcomes,
    "strong entries": lambda r, p, s: draw_strong_entries(
        r, p, s, create_active_set(p, np.arange(4))
    ),
    "collinear pairs": lambda r, p, s: swap_collinear_pairs(r, p, s, np.array([[0, 1], [2, 3]])),
    "rescaling": lambda r, p, s: rescale_columns(r, s),
    "shears": create_scale_shear_move([0, 2, 3]),
    "tau": create_scale_shear_move([]),
}
ROWS = SHARED | {"sweep": sweep_rows, "joint": draw_all_rows}
ENTRIES = SHARED | {
    "sweep": sweep_entries,
    "one column": lambda r, p, s: draw_columns(r, p, s, select_joint_columns(s, 1), 2),
    "all columns": lambda r, p, s: draw_columns(r, p, s, select_joint_columns(s, K), 2),
}


def draw_from_prior(rng, entrywise):
    x = rng.normal(size=(P, N))
    x[1] = 0.2 * x[1] - x[0]
    local = np.abs(rng.standard_cauchy((K if entrywise else 1, P)))
    tau = np.abs(rng.standard_cauchy(K))
    b, a = rng.normal(size=(K, P)) * local * tau[:, None], rng.normal(size=(Q, K))
    variance = rng.normal(size=100) ** 2
    variance = variance[rng.random(100) < np.exp(-BARRIER / 2 / variance)][:Q]
    scales = 0.4 * np.abs(rng.standard_cauchy(2))
    loadings = scales[:, None] * rng.normal(size=(2, Q))
    noise = NoiseState(variance, loadings, scales, np.empty((Q, Q)), 0.4, BARRIER)
    refresh_precision(noise)
    covariance = np.diag(variance) + loadings.T @ loadings
    errors = np.linalg.cholesky(covariance) @ rng.normal(size=(Q, N + Q + 1))
    orthogonal_y = np.linalg.qr(errors[:, N:].T, mode="r").T.copy()
    y = a @ b @ x + errors[:, :N]
    problem = BsmlProblem(x, y, (x**2).sum(axis=1), orthogonal_y, N + Q + 1, BARRIER)
    return problem, BsmlState(b, local, tau, a, noise, b @ x)


def compute_statistics(problem, state):
    z, noise = state.b / state.local / state.tau[:, None], state.noise
    errors = np.hstack([problem.y - state.a @ state.b @ problem.x, problem.orthogonal_y])
    distances = np.sum(errors * (noise.precision @ errors), axis=0)
    scales = (state.tau, state.local, state.local[:, 0], noise.variance, noise.scales)
    logs = [np.log(scale) for scale in scales]
    noise_z = noise.loadings / noise.scales[:, None]
    squares = [z**2, z[:, 0] ** 2, state.a**2, distances, noise_z**2, *(log**2 for log in logs)]
    return [values.mean() for values in [*logs, *map(np.log1p, squares)]]


def compute_max_z_score(apply_move, entrywise):
    rng, changes = np.random.default_rng(0), []
    for _ in range(TRIALS):
        problem, state = draw_from_prior(rng, entrywise)
        before = compute_statistics(problem, state)
        for _ in range(REPEATS):
            apply_move(rng, problem, state)
        assert np.allclose(state.scores, state.b @ problem.x, atol=1e-6)
        noise = state.noise
        covariance = np.diag(noise.variance) + noise.loadings.T @ noise.loadings
        assert np.allclose(noise.precision @ covariance, np.eye(Q), atol=1e-5)
        changes.append(np.subtract(compute_statistics(problem, state), before))
    spread = np.std(changes, axis=0)
    moved = spread > 1e-6
    assert moved.any()
    return np.abs(np.mean(changes, axis=0)[moved] / spread[moved]).max() * np.sqrt(TRIALS)


@pytest.mark.parametrize("name", ROWS)
def test_moves_preserve_row_shrinkage_posterior(name):
    assert compute_max_z_score(ROWS[name], entrywise=False) < MAX_Z_SCORE


@pytest.mark.parametrize("name", ENTRIES)
def test_moves_preserve_entrywise_posterior(name):
    assert compute_max_z_score(ENTRIES[name], entrywise=True) < MAX_Z_SCORE


def sweep_with_clipped_lambda(rng, problem, state):
    sweep_rows(rng, problem, state)
    state.local.clip(0.1, out=state.local)


def draw_with_wrong_observation_count(rng, problem, state):
    draw_outcomes(rng, problem._replace(observation_count=problem.observation_count + 2), state)


@pytest.mark.parametrize(
    "apply_move", [sweep_with_clipped_lambda, draw_with_wrong_observation_count]
)
def test_detects_incorrect_move(apply_move):
    assert compute_max_z_score(apply_move, entrywise=False) > MAX_Z_SCORE


def test_refactorisation_preserves_coefficients():
    problem, state = draw_from_prior(np.random.default_rng(0), entrywise=True)
    before = state.a @ state.b
    refactorise_state(problem, state)
    assert np.allclose(state.a @ state.b, before)
    assert np.allclose(state.scores, state.b @ problem.x)


@pytest.mark.parametrize("rows", [5, 40])
def test_rotation_preserves_residual_sums_of_squares(rows):
    rng = np.random.default_rng(0)
    x, y, c = rng.normal(3, 1, (rows, P)), rng.normal(9, 1, (rows, Q)), rng.normal(size=(P, Q))
    problem = CentredData(x, y).problem
    actual = np.square(problem.y - c.T @ problem.x).sum(axis=1) + np.square(
        problem.orthogonal_y
    ).sum(axis=1)
    assert np.allclose(actual, rows * np.var(y - x @ c, axis=0))


def test_finds_collinear_pairs_of_active_predictors():
    x = np.random.default_rng(0).normal(size=(30, 40))
    x[:, 7], x[:, 9] = -2 * x[:, 0], x[:, 8]
    assert find_collinear_pairs(CentredData(x, x[:, :1]).problem, np.array([0, 1])).tolist() == [
        [0, 7]
    ]


def test_posterior_matches_least_squares_with_many_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(1, 1, (400, 2))
    y = x @ [[1, -1], [0.5, 1]] + [2, -3] + rng.normal(0, [0.3, 0.6], (400, 2))
    y[x[:, 0] > 1, 1] = np.nan
    draws = SparseChain(x, y, rng, 2).sample_draws(2500, 1).select_draws(slice(500, None))
    actual = np.concatenate([draws.intercept[:, None], draws.left @ draws.right], axis=1)
    for outcome, is_observed in enumerate(~np.isnan(y.T)):
        design = np.column_stack([np.ones(400), x])[is_observed]
        estimate, squares, *_ = np.linalg.lstsq(design, y[is_observed, outcome])
        error = np.sqrt(squares / is_observed.sum() * np.linalg.inv(design.T @ design).diagonal())
        assert (np.abs(actual[..., outcome].mean(axis=0) - estimate) < 0.4 * error).all()
        assert actual[..., outcome].std(axis=0) == pytest.approx(error, rel=0.15)
