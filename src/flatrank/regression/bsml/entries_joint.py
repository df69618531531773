"""Joint draws of columns of B under the entrywise prior (Bhattacharya et al. 2016).

The cost is linear in the number of predictors, and their correlation does not slow mixing.
"""

import numpy as np

from flatrank.regression.bsml.model import (
    BsmlProblem,
    BsmlState,
    compute_noise_log_likelihood,
    compute_prior_sd,
    compute_residuals,
)
from flatrank.regression.linear_algebra import (
    add_multiple,
    compute_dot,
    factorise_cholesky,
    kernel,
    solve_lower,
    solve_lower_transposed,
    subroutine,
    take_columns,
)
from flatrank.regression.metropolis import (
    accept_proposal,
)
from flatrank.regression.noise import NoiseState, refresh_precision, scale_component

_LOG_SD_STEP = 0.75


@kernel
def draw_columns(
    rng: np.random.Generator,
    problem: BsmlProblem,
    state: BsmlState,
    columns: np.ndarray,
    noise_step_count: int,
) -> None:
    """Draw the `columns` of B jointly.

    First run `noise_step_count` Metropolis steps for Sigma with those columns integrated out.
    When p >= n, Sigma mixes slowly conditional on B.
    """
    x, column_count = problem.x, len(columns)
    predictor_count, row_count = x.shape
    a, target = take_columns(state.a, columns), compute_residuals(problem, state)
    grams, scaled = np.empty((column_count, row_count, row_count)), np.empty(x.shape)
    for c, h in enumerate(columns):
        for k in range(len(a)):
            add_multiple(target[k], a[k, c], state.scores[h])
        for j in range(predictor_count):
            prior_variance = compute_prior_sd(state, h, j) ** 2
            for i in range(row_count):
                scaled[j, i] = prior_variance * x[j, i]
        np.dot(x.T, scaled, grams[c])

    scatter = problem.orthogonal_y @ problem.orthogonal_y.T
    system = _factorise_system(problem, grams, a, target, state.noise, scatter)
    if system[0] == -np.inf:
        return
    for _ in range(noise_step_count):
        component = int(rng.random() * (len(a) + len(state.noise.scales)))
        factor = np.exp(_LOG_SD_STEP * rng.standard_normal())
        log_prior_ratio = scale_component(state.noise, component, factor)
        candidate = _factorise_system(problem, grams, a, target, state.noise, scatter)
        if accept_proposal(rng, candidate[0] - system[0] + log_prior_ratio):
            system = candidate
        else:
            scale_component(state.noise, component, 1 / factor)
    refresh_precision(state.noise)
    _, mixing, lower, whitened = system

    # Draw from the prior, then correct by the difference of simulated and observed data.
    prior_draw = np.empty((column_count, predictor_count))
    for c, h in enumerate(columns):
        for j in range(predictor_count):
            prior_draw[c, j] = compute_prior_sd(state, h, j) * rng.standard_normal()
    discrepancies = mixing @ (prior_draw @ x)
    discrepancy = discrepancies.ravel()
    for i in range(len(discrepancy)):
        discrepancy[i] = -discrepancy[i] - rng.standard_normal()
    solve_lower(lower, discrepancy)
    add_multiple(discrepancy, 1.0, whitened)
    solve_lower_transposed(lower, discrepancy)
    correction = mixing.T @ discrepancies @ x.T
    for c, h in enumerate(columns):
        for j in range(predictor_count):
            state.b[h, j] = prior_draw[c, j] + compute_prior_sd(state, h, j) ** 2 * correction[c, j]
    np.dot(state.b, x, state.scores)


@subroutine
def _factorise_system(
    problem: BsmlProblem,
    grams: np.ndarray,
    a: np.ndarray,
    target: np.ndarray,
    noise: NoiseState,
    scatter: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """Project the target on the span of `a`, where it is mixing (X B)ᵀ plus unit noise.

    Return the log likelihood of Sigma (-inf if ill-conditioned), the mixing matrix, the
    Cholesky factor of the projection's covariance, and the projection whitened by that.
    """
    column_count, row_count = grams.shape[:2]
    noise_log_likelihood = compute_noise_log_likelihood(problem, noise, scatter)
    root = noise.precision.copy()
    if not factorise_cholesky(root):
        return -np.inf, root, root, np.empty(0)
    for k in range(len(root)):
        for other in range(k + 1, len(root)):
            root[k, other] = 0.0
    basis, orthogonal_part = a.T @ root, root.T @ target
    mixing, whitened = np.zeros((column_count, column_count)), np.zeros(column_count * row_count)
    for c in range(column_count):  # modified Gram-Schmidt
        mixing[c, c] = np.sqrt(compute_dot(basis[c], basis[c]))
        for k in range(len(a)):
            basis[c, k] /= mixing[c, c]
        for d in range(c + 1, column_count):
            mixing[c, d] = compute_dot(basis[c], basis[d])
            add_multiple(basis[d], -mixing[c, d], basis[c])
        projection = whitened[c * row_count : (c + 1) * row_count]
        for k in range(len(a)):
            add_multiple(projection, basis[c, k], orthogonal_part[k])
        for k in range(len(a)):
            add_multiple(orthogonal_part[k], -basis[c, k], projection)

    covariance = np.eye(column_count * row_count)
    for c in range(column_count):
        for d in range(c + 1):
            for e in range(c, column_count):
                factor = mixing[c, e] * mixing[d, e]
                for i in range(row_count):
                    block_row = covariance[c * row_count + i, d * row_count : (d + 1) * row_count]
                    add_multiple(block_row, factor, grams[e, i])
    if not factorise_cholesky(covariance):
        return -np.inf, mixing, covariance, whitened
    solve_lower(covariance, whitened)
    log_density = -0.5 * (
        compute_dot(whitened, whitened)
        + compute_dot(orthogonal_part.ravel(), orthogonal_part.ravel())
    )
    for i in range(len(covariance)):
        log_density -= np.log(covariance[i, i])
    return log_density + noise_log_likelihood, mixing, covariance, whitened


@kernel
def select_joint_columns(state: BsmlState, column_count: int) -> np.ndarray:
    """Return the columns of largest prior variance. The choice must not depend on B or Sigma."""
    prior_variances = np.zeros(len(state.tau))
    for h in range(len(prior_variances)):
        prior_variance = loading_norm = 0.0
        for j in range(state.b.shape[1]):
            prior_variance += compute_prior_sd(state, h, j) ** 2
        for k in range(len(state.a)):
            loading_norm += state.a[k, h] ** 2
        prior_variances[h] = prior_variance * loading_norm
    columns = np.empty(column_count, np.int64)
    for c in range(column_count):
        columns[c] = prior_variances.argmax()
        prior_variances[columns[c]] = -1
    return columns
