"""The paper's Gibbs sweep, as a baseline for speed.

It draws all of B through an nq by nq system, then A, lambda, tau and sigma. The system is built
from its Kronecker structure, which is far quicker than forming X ⊗ A. The priors are flatrank's,
so that both samplers have the same posterior.
"""

import numpy as np
from scipy import linalg, special

from flatrank.regression.bsml.chain import SparseChain
from flatrank.regression.noise import refresh_precision


class PublishedChain(SparseChain):
    def run_sweep(self) -> None:
        self._draw_b()
        self._draw_a()
        self._draw_scales()
        self._draw_noise()

    def _draw_b(self) -> None:
        x, state = self.problem.x, self.state
        sigma = np.sqrt(state.noise.variance)[:, None]
        a, y, sd = state.a / sigma, self.problem.y / sigma, state.local * state.tau[:, None]
        q, n = y.shape
        grams = np.array([(scaled := x * column[:, None]).T @ scaled for column in sd])
        system = np.tensordot(a[:, None] * a, grams, 1).transpose(0, 2, 1, 3).reshape(q * n, -1)
        system.flat[:: q * n + 1] += 1
        prior = sd * self.rng.standard_normal(sd.shape)
        gap = y - a @ prior @ x - self.rng.standard_normal(y.shape)
        factor = linalg.cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        solved = linalg.cho_solve(factor, gap.ravel(), check_finite=False).reshape(q, n)
        state.b[:] = prior + sd**2 * (a.T @ solved @ x.T)
        state.scores[:] = state.b @ x

    def _draw_a(self) -> None:
        state = self.state
        weights = 1 / state.noise.variance[:, None]
        precision = weights[..., None] * (state.scores @ state.scores.T) + np.eye(len(state.tau))
        noise = np.matvec(np.linalg.cholesky(precision), self.rng.standard_normal(state.a.shape))
        linear_term = weights * (self.problem.y @ state.scores.T) + noise
        state.a[:] = np.linalg.solve(precision, linear_term[..., None])[..., 0]

    def _draw_scales(self) -> None:
        b, local, tau = self.state.b, self.state.local, self.state.tau
        squares = np.square(b / tau[:, None])
        if self.entrywise:
            local[:] = self._slice_sample_scale(local, squares, 1)
        else:
            local[:] = self._slice_sample_scale(local, squares.sum(axis=0), len(b))
        tau[:] = self._slice_sample_scale(tau, np.square(b / local).sum(axis=1), b.shape[1])

    def _slice_sample_scale(self, scale: np.ndarray, squares: np.ndarray, count: int) -> np.ndarray:
        """A half-Cauchy scale, given the sum of squares of `count` normals that have it."""
        limit = (1 + scale**-2) / self.rng.random(scale.shape) - 1
        rate, shape, uniform = squares / 2, (count + 1) / 2, self.rng.random(scale.shape)
        if count == 1:
            return np.sqrt(-rate / np.log1p(uniform * np.expm1(-rate * limit)))
        below = uniform * special.gammainc(shape, rate * limit)
        return np.sqrt(rate / special.gammaincinv(shape, below))

    def _draw_noise(self) -> None:
        problem, state = self.problem, self.state
        squares = np.square(problem.y - state.a @ state.scores).sum(axis=1) + problem.barrier
        proposed = squares / self.rng.chisquare(problem.observation_count - 1, len(squares))
        accepted = self.rng.exponential(2, len(squares)) > proposed - state.noise.variance
        state.noise.variance[accepted] = proposed[accepted]
        refresh_precision(state.noise)
