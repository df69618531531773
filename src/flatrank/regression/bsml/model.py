"""The data and the unknowns of Y = X B Aᵀ + E, laid out for the compiled kernels.

b_jh ~ N(0, lambda_jh² tau_h²) with half-Cauchy lambda and tau. The paper gives each entry its own
lambda; under row shrinkage a row of B shares one. A is standard normal. The module `noise`
defines the covariance Sigma of the rows of E.
"""

from typing import NamedTuple

import numpy as np

from flatrank.regression.linear_algebra import compute_dot, subroutine
from flatrank.regression.noise import (
    NoiseState,
    compute_marginal_sd,
    create_initial_loadings,
    create_initial_noise,
    refresh_precision,
)


class BsmlProblem(NamedTuple):
    """The data, rotated so that there are at most as many rows as predictors."""

    x: np.ndarray  # (predictors, rows)
    y: np.ndarray  # (outcomes, rows)
    x_squares: np.ndarray  # (predictors,)
    orthogonal_y: np.ndarray  # (outcomes, columns): a root of Y's scatter outside the span of X
    observation_count: int
    barrier: float  # see `noise`


class BsmlState(NamedTuple):
    """The parameters. Every kernel updates these arrays in place."""

    b: np.ndarray  # (factors, predictors)
    local: np.ndarray  # lambda: shaped like b, or (1, predictors) if rows share it
    tau: np.ndarray  # (factors,)
    a: np.ndarray  # (outcomes, factors)
    noise: NoiseState
    scores: np.ndarray  # (X B)ᵀ, updated whenever b changes


def create_initial_state(
    rng: np.random.Generator,
    problem: BsmlProblem,
    factor_count: int,
    entrywise: bool,
    is_correlated: bool,
) -> BsmlState:
    """Return a state with B = 0, so that the strongest predictors enter first."""
    predictor_count = len(problem.x)
    scatter = problem.y @ problem.y.T + problem.orthogonal_y @ problem.orthogonal_y.T
    return BsmlState(
        b=np.zeros((factor_count, predictor_count)),
        local=np.ones((factor_count if entrywise else 1, predictor_count)),
        tau=np.full(factor_count, 0.1 / predictor_count),
        a=create_initial_loadings(rng, scatter, factor_count).T.copy(),
        noise=create_initial_noise(
            rng, scatter / problem.observation_count, problem.barrier, is_correlated
        ),
        scores=np.zeros((factor_count, problem.x.shape[1])),
    )


def refactorise_state(problem: BsmlProblem, state: BsmlState) -> None:
    """Refactorise C = B Aᵀ along the principal axes of the fitted values. For warm-up only.

    Under the entrywise prior, predictors that enter one at a time each occupy a separate column,
    and the chain then rarely finds the few dense columns that fit equally well.
    """
    sigma = compute_marginal_sd(state.noise)[:, None]
    fitted = state.a @ state.scores / sigma
    eigenvectors = np.linalg.eigh(fitted @ fitted.T).eigenvectors[:, -len(state.tau) :]
    scales = np.sqrt(np.square(sigma * eigenvectors).mean(axis=0))
    state.b[:] = (eigenvectors * scales).T @ (state.a / sigma) @ state.b
    state.a[:] = sigma * eigenvectors / scales
    state.tau[:] = np.median(np.abs(state.b), axis=1)
    state.local[:] = 1 + np.abs(state.b) / state.tau[:, None]
    state.scores[:] = state.b @ problem.x


@subroutine
def compute_prior_sd(state: BsmlState, h: int, j: int) -> float:
    return state.local[min(h, len(state.local) - 1), j] * state.tau[h]


@subroutine
def compute_residuals(problem: BsmlProblem, state: BsmlState) -> np.ndarray:
    """Return Y - X B Aᵀ, of shape (outcomes, rows)."""
    errors = state.a @ state.scores
    for k in range(len(errors)):
        for i in range(errors.shape[1]):
            errors[k, i] = problem.y[k, i] - errors[k, i]
    return errors


@subroutine
def set_entry(problem: BsmlProblem, state: BsmlState, h: int, j: int, value: float) -> None:
    change = value - state.b[h, j]
    state.b[h, j] = value
    for i in range(problem.x.shape[1]):
        state.scores[h, i] += change * problem.x[j, i]


@subroutine
def compute_weighted_loadings(state: BsmlState) -> np.ndarray:
    """Return Aᵀ Sigma⁻¹, of shape (factors, outcomes)."""
    return state.a.T @ state.noise.precision


@subroutine
def compute_noise_log_likelihood(
    problem: BsmlProblem, noise: NoiseState, scatter: np.ndarray
) -> float:
    """Refresh Sigma⁻¹, and return the log likelihood of residuals with this `scatter` matrix."""
    log_determinant = refresh_precision(noise)
    quadratic_form = compute_dot(noise.precision.ravel(), scatter.ravel())
    return -(problem.observation_count * log_determinant + quadratic_form) / 2
