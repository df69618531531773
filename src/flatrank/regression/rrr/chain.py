"""One Markov chain of the blocked Gibbs sampler."""

import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from flatrank.regression.linear_algebra import add_multiple, kernel, subroutine
from flatrank.regression.noise import compute_marginal_sd, draw_noise_vector, update_noise
from flatrank.regression.posterior import Draws
from flatrank.regression.rrr import cells, factors, leverage, shrinkage, tails
from flatrank.regression.rrr.decomposition import (
    compute_whitened_residuals,
    decompose_predictors,
    restore_weights,
)
from flatrank.regression.rrr.initialisation import create_initial_state
from flatrank.regression.rrr.model import INTERCEPT_SD, RrrProblem, RrrState
from flatrank.regression.rrr.patterns import update_outlier_patterns

_MARGINAL_UPDATE_ROW_COUNT = 100  # with n rows, the marginal update has probability 100 / n


class GibbsChain:
    def __init__(self, problem: RrrProblem, rank: int, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        self.state = create_initial_state(problem, rank, rng)
        p, n = problem.x.shape
        # The eigendecomposition dominates a sweep's cost, so the updates that reuse it are
        # repeated. They mix slowest when p approaches n, where signal and noise are confounded.
        self.inner_update_count = int(np.clip(4 * p / n, 1, 6))

    def run_sweeps(self, sweep_count: int) -> None:
        _run_sweeps(self.rng, self.problem, self.state, sweep_count, self.inner_update_count)

    def sample_draws(self, draw_count: int, thin: int) -> Draws:
        state = self.state
        left, right = (
            np.empty((draw_count, *state.left.T.shape)),
            np.empty((draw_count, *state.right.shape)),
        )
        intercept, sigma = np.empty((2, draw_count, len(state.intercept)))
        nu = np.empty(draw_count)
        for draw in range(draw_count):
            self.run_sweeps(thin)
            left[draw], right[draw], intercept[draw] = state.left.T, state.right, state.intercept
            sigma[draw], nu[draw] = compute_marginal_sd(state.noise), state.nu[0]
        return Draws(left, right, intercept, sigma, nu)


def _create_sweep_kernel(source_checksum: int) -> Callable[..., int]:
    """Create the compiled sweep, with `source_checksum` in its closure.

    Numba's cache key covers this file and the closure, but not the files of the subroutines.
    """

    @kernel
    def run_sweeps(
        rng: np.random.Generator,
        problem: RrrProblem,
        state: RrrState,
        sweep_count: int,
        inner_update_count: int,
    ) -> int:
        p, n = problem.x.shape
        for _ in range(sweep_count):
            decomposition = decompose_predictors(problem, state)
            # Each of these needs another eigendecomposition, so they run in some sweeps only.
            if p <= n and rng.random() < min(0.5, (shrinkage.BLOCK_SIZE / p) ** 2):
                shrinkage.update_local_scale_block(rng, problem, state, decomposition)
                decomposition = decompose_predictors(problem, state)
            if rng.random() < 0.3:
                decomposition = shrinkage.update_density(rng, problem, state, decomposition)
            if rng.random() < _MARGINAL_UPDATE_ROW_COUNT / n:
                leverage.redraw_cells(rng, problem, state, decomposition)
            for _ in range(inner_update_count):
                coordinates = factors.draw_coordinates(rng, problem, state, decomposition)
                factors.draw_loadings(rng, problem, state, decomposition, coordinates)
                residuals = compute_whitened_residuals(state, decomposition, coordinates)
                update_noise(rng, state.noise, residuals, n)
            restore_weights(rng, problem, state, decomposition, coordinates)
            _draw_intercept(rng, problem, state)
            shrinkage.draw_local_scales(rng, problem, state, _compute_residuals(problem, state))
            residuals = _compute_residuals(problem, state)
            update_outlier_patterns(rng, problem, state, residuals)
            distances = cells.draw_cells(rng, problem, state, residuals)
            tails.draw_weights(rng, state, distances, problem.min_nu)
        return source_checksum

    return run_sweeps


_PACKAGE_DIRECTORY = Path(__file__).parent
_SHARED_MODULES = ("arrays", "linear_algebra", "metropolis", "noise")
_UNCOMPILED_FILES = {_PACKAGE_DIRECTORY / name for name in ("estimator.py", "initialisation.py")}
_SOURCE_FILES = [
    *(_PACKAGE_DIRECTORY.parent / f"{name}.py" for name in _SHARED_MODULES),
    *sorted(set(_PACKAGE_DIRECTORY.glob("*.py")) - _UNCOMPILED_FILES),
]
_run_sweeps = _create_sweep_kernel(zlib.crc32(b"".join(map(Path.read_bytes, _SOURCE_FILES))))


@subroutine
def _draw_intercept(rng: np.random.Generator, problem: RrrProblem, state: RrrState) -> None:
    total_weight = state.weights.sum() + INTERCEPT_SD**-2
    weighted_sums = state.weights @ state.imputed_y
    add_multiple(weighted_sums, -1.0, state.left @ (problem.x @ state.weights) @ state.right)
    for outcome in range(len(weighted_sums)):
        state.intercept[outcome] = weighted_sums[outcome] / total_weight
    add_multiple(state.intercept, total_weight**-0.5, draw_noise_vector(rng, state.noise))


@subroutine
def _compute_residuals(problem: RrrProblem, state: RrrState) -> np.ndarray:
    residuals = (state.left @ problem.x).T @ state.right
    for i in range(len(residuals)):
        for outcome, intercept in enumerate(state.intercept):
            residuals[i, outcome] = state.imputed_y[i, outcome] - intercept - residuals[i, outcome]
    return residuals
