"""Intercepts and missing outcomes, which the other moves never see."""

import numpy as np
from scipy import linalg

from flatrank.regression.bsml.model import BsmlProblem, BsmlState
from flatrank.regression.linear_algebra import compute_dot, draw_gaussian, kernel
from flatrank.regression.noise import NoiseState, get_barrier


class CentredData:
    """Converts `x` and `y` to a centred `problem` without missing values.

    The intercepts have flat priors. Centring integrates them out and removes one observation.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        (row_count, predictor_count), outcome_count = x.shape, y.shape[1]
        self._x_mean = x.mean(axis=0)
        self._is_missing = np.isnan(y)
        self.has_missing = bool(self._is_missing.any())
        observed_mean = np.nansum(y, axis=0) / (~self._is_missing).sum(axis=0).clip(1)
        self._y = np.where(self._is_missing, observed_mean, y)
        # An orthonormal basis that spans the centred predictors and excludes the constant.
        columns = np.column_stack([np.ones(row_count), x[:, : row_count - 1]])
        self._basis = np.linalg.qr(columns).Q[:, 1:]
        rotated_x = (x - self._x_mean).T @ self._basis
        orthogonal_count = min(outcome_count, row_count - 1 - self._basis.shape[1])
        self.problem = BsmlProblem(
            x=rotated_x,
            y=np.empty((outcome_count, self._basis.shape[1])),
            x_squares=np.square(rotated_x).sum(axis=1),
            orthogonal_y=np.empty((outcome_count, orthogonal_count)),
            observation_count=row_count - 1,
            barrier=get_barrier(row_count, predictor_count),
        )
        self._refresh_problem()

    def draw_intercept(self, rng: np.random.Generator, state: BsmlState) -> np.ndarray:
        return self._draw_outcome_means(rng, state.noise) - state.a @ (state.b @ self._x_mean)

    def draw_missing(self, rng: np.random.Generator, state: BsmlState) -> None:
        rows = np.flatnonzero(self._is_missing.any(axis=1))
        means = self._draw_outcome_means(rng, state.noise)
        means = means + self._basis[rows] @ state.scores.T @ state.a.T
        residuals = self._y[rows] - means
        _redraw_residuals(rng, residuals, self._is_missing[rows], state.noise.precision)
        self._y[rows] = np.where(self._is_missing[rows], means + residuals, self._y[rows])
        self._refresh_problem()

    def _draw_outcome_means(self, rng: np.random.Generator, noise: NoiseState) -> np.ndarray:
        """Draw the expected outcomes at the predictors' means."""
        error = rng.normal(0, np.sqrt(noise.variance))
        error += rng.standard_normal(len(noise.scales)) @ noise.loadings
        return self._y_mean + error / np.sqrt(len(self._y))

    def _refresh_problem(self) -> None:
        self._y_mean = self._y.mean(axis=0)
        centred_y = self._y - self._y_mean
        self.problem.y[:] = centred_y.T @ self._basis
        if column_count := self.problem.orthogonal_y.shape[1]:
            remainder = centred_y - self._basis @ self.problem.y.T
            triangle, order = linalg.qr(remainder, mode="r", pivoting=True, check_finite=False)
            self.problem.orthogonal_y[order] = triangle[:column_count].T


@kernel
def _redraw_residuals(
    rng: np.random.Generator, residuals: np.ndarray, is_missing: np.ndarray, precision: np.ndarray
) -> None:
    """Draw the missing cells of each row jointly, given its observed cells."""
    for i in range(len(residuals)):
        indices = np.flatnonzero(is_missing[i])
        block, step = np.empty((len(indices), len(indices))), np.empty(len(indices))
        for a, k in enumerate(indices):
            step[a] = -compute_dot(precision[k], residuals[i])
            for b, other in enumerate(indices):
                block[a, b] = precision[k, other]
        if draw_gaussian(rng, block, step):
            for a, k in enumerate(indices):
                residuals[i, k] += step[a]
