"""One Markov chain of the Gibbs sampler."""

import numpy as np

from flatrank.regression.bsml.active_set import create_active_set, draw_strong_entries
from flatrank.regression.bsml.centred_data import CentredData
from flatrank.regression.bsml.collinear_pairs import swap_collinear_pairs
from flatrank.regression.bsml.entries_joint import draw_columns, select_joint_columns
from flatrank.regression.bsml.entries_sweep import sweep_entries
from flatrank.regression.bsml.model import create_initial_state, refactorise_state
from flatrank.regression.bsml.outcomes import draw_outcomes
from flatrank.regression.bsml.rows_joint import draw_all_rows
from flatrank.regression.bsml.rows_sweep import sweep_rows
from flatrank.regression.bsml.scale_shear import apply_scale_and_shear_moves, rescale_columns
from flatrank.regression.bsml.schedule import create_schedule
from flatrank.regression.noise import compute_marginal_sd, refresh_precision
from flatrank.regression.posterior import Draws

WARMUP_SWEEP_COUNT = 400  # the schedule adapts during these, so they are not posterior draws
_SCHEDULE_INTERVAL = 50
_FIXED_LOADINGS_SWEEP_COUNT = 40
_REFACTOR_SWEEP = 150


class SparseChain:
    """A chain for non-constant predictors `x` and outcomes `y`, which may contain NaN.

    `factor_count` is the number of columns of B. `entrywise` selects the paper's prior.
    Unless `is_correlated`, the noise covariance is diagonal.
    """

    def __init__(
        self,
        x: np.ndarray,
        y: np.ndarray,
        rng: np.random.Generator,
        factor_count: int,
        entrywise: bool = False,
        is_correlated: bool = True,
    ) -> None:
        self.rng, self.entrywise = rng, entrywise
        self.data = CentredData(x, y)
        self.problem = self.data.problem
        self.state = create_initial_state(rng, self.problem, factor_count, entrywise, is_correlated)
        self._recent_mean = np.zeros((x.shape[1], y.shape[1]))
        self.schedule = create_schedule(self.problem, self.state, self._recent_mean, entrywise)
        self._empty_active_set = create_active_set(self.problem, np.empty(0, np.int64))
        self.sweep_count = 0

    def sample_draws(self, draw_count: int, thin: int) -> Draws:
        state = self.state
        (factor_count, predictor_count), outcome_count = state.b.shape, len(state.a)
        left, right = (
            np.empty((draw_count, predictor_count, factor_count)),
            np.empty((draw_count, factor_count, outcome_count)),
        )
        intercept, sigma = np.empty((2, draw_count, outcome_count))
        for draw in range(draw_count):
            for _ in range(thin):
                self.sweep_count += 1
                if self.data.has_missing:
                    self.data.draw_missing(self.rng, state)
                if self.sweep_count <= _FIXED_LOADINGS_SWEEP_COUNT:
                    self._run_initial_sweep()
                else:
                    self.run_sweep()
                if self.sweep_count <= WARMUP_SWEEP_COUNT:
                    self._adapt_schedule()
            left[draw], right[draw] = state.b.T, state.a.T
            sigma[draw] = compute_marginal_sd(state.noise)
            intercept[draw] = self.data.draw_intercept(self.rng, state)
        return Draws(left, right, intercept, sigma, np.full(draw_count, np.inf))

    def run_sweep(self) -> None:
        """Run each move once. Not compiled: a compiled caller would recompile every move."""
        rng, problem, state, schedule = self.rng, self.problem, self.state, self.schedule
        (sweep_entries if self.entrywise else sweep_rows)(rng, problem, state)
        if len(schedule.collinear_pairs):
            swap_collinear_pairs(rng, problem, state, schedule.collinear_pairs)
        if self.sweep_count % schedule.joint_interval:
            draw_strong_entries(rng, problem, state, schedule.active_set)
        elif self.entrywise:
            columns = select_joint_columns(state, schedule.joint_column_count)
            draw_columns(rng, problem, state, columns, schedule.noise_step_count)
        else:
            draw_all_rows(rng, problem, state)
        draw_outcomes(rng, problem, state)
        for active_set in (schedule.active_set, self._empty_active_set):
            apply_scale_and_shear_moves(rng, problem, state, active_set, self.entrywise)
        rescale_columns(rng, state)

    def _run_initial_sweep(self) -> None:
        """Regress each principal axis of the outcomes on X, with A fixed on those axes.

        With many outcomes, a chain rarely moves an axis between signal and noise. In these sweeps
        both keep every axis, so the predictors alone decide how it is divided.
        """
        rng, problem, state = self.rng, self.problem, self.state
        axes = state.a / np.linalg.norm(state.a, axis=0)
        residuals = np.hstack([problem.y - state.a @ state.scores, problem.orthogonal_y])
        square_sums = np.square(axes.T @ residuals).sum(axis=1) + problem.barrier
        precisions = rng.chisquare(problem.observation_count, len(square_sums)) / square_sums
        state.noise.precision[:] = axes * precisions @ axes.T
        (sweep_entries if self.entrywise else sweep_rows)(rng, problem, state)
        apply_scale_and_shear_moves(rng, problem, state, self._empty_active_set, self.entrywise)
        refresh_precision(state.noise)

    def _adapt_schedule(self) -> None:
        self._recent_mean += (self.state.a @ self.state.b).T / _SCHEDULE_INTERVAL
        if self.entrywise and self.sweep_count == _REFACTOR_SWEEP:
            refactorise_state(self.problem, self.state)
        if self.sweep_count % _SCHEDULE_INTERVAL == 0:
            self.schedule = create_schedule(
                self.problem, self.state, self._recent_mean, self.entrywise
            )
            self._recent_mean[:] = 0
