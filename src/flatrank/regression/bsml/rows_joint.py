"""All of B at once, under row shrinkage (Bhattacharya et al. 2016).

Every column of B has the prior covariance diag(lambda²), up to tau. One eigendecomposition of
X diag(lambda²) Xᵀ therefore solves the whole system, and gives the likelihood with B integrated
out for any A, tau and sigma.
"""

import numpy as np

from flatrank.regression.bsml.model import BsmlProblem, BsmlState, compute_noise_log_likelihood
from flatrank.regression.bsml.rows_sweep import diagonalise_factors
from flatrank.regression.bsml.scales import compute_log_half_cauchy
from flatrank.regression.linear_algebra import add_multiple, compute_dot, kernel, subroutine
from flatrank.regression.metropolis import (
    accept_proposal,
)
from flatrank.regression.noise import refresh_precision, scale_component

_MAX_SIGNAL_TO_NOISE = 1e13  # above this, rounding error exceeds the noise
_STEP_COUNT = 8  # for each of sigma, tau and A


@kernel
def draw_all_rows(rng: np.random.Generator, problem: BsmlProblem, state: BsmlState) -> None:
    """Update Sigma, tau and A with B integrated out, then draw B.

    When p >= n, all three mix slowly conditional on B.
    """
    x, local = problem.x, state.local[0]
    scaled = np.empty(x.shape)
    for j in range(len(x)):
        for i in range(x.shape[1]):
            scaled[j, i] = local[j] * x[j, i]
    eigenvalues, basis = np.linalg.eigh(scaled.T @ scaled)
    for i in range(len(eigenvalues)):
        eigenvalues[i] = max(eigenvalues[i], 0.0)
    y = problem.y @ basis
    scatter = y @ y.T
    add_multiple(scatter.ravel(), 1.0, (problem.orthogonal_y @ problem.orthogonal_y.T).ravel())
    current = _compute_log_posterior(problem, state, eigenvalues, y, scatter)
    if current == -np.inf:
        return
    outcome_count, factor_count = state.a.shape
    for step in range(3 * _STEP_COUNT):
        k, h = int(rng.random() * outcome_count), int(rng.random() * factor_count)
        component = int(rng.random() * (outcome_count + len(state.noise.scales)))
        previous_tau, previous_loading = state.tau[h], state.a[k, h]
        jump = 2 * rng.standard_normal() * 0.1 ** rng.random()
        noise_factor = np.exp(0.75 * jump) if step % 3 == 0 else 1.0
        log_prior_ratio = scale_component(state.noise, component, noise_factor)
        if step % 3 == 1:
            state.tau[h] *= np.exp(jump)
        elif step % 3 == 2:
            state.a[k, h] += jump / 2
        proposed = _compute_log_posterior(problem, state, eigenvalues, y, scatter)
        if accept_proposal(rng, proposed - current + log_prior_ratio):
            current = proposed
        else:
            state.tau[h], state.a[k, h] = previous_tau, previous_loading
            scale_component(state.noise, component, 1 / noise_factor)
    refresh_precision(state.noise)

    # Draw from the prior, then correct by the difference of simulated and observed data.
    factor_eigenvalues, inverse_transform, weighted_loadings = diagonalise_factors(state)
    standard = np.empty((factor_count, len(x)))
    for h in range(factor_count):
        for j in range(len(x)):
            standard[h, j] = rng.standard_normal()
    discrepancies, simulated = weighted_loadings @ y, standard @ scaled @ basis
    for h in range(factor_count):
        for i in range(len(eigenvalues)):
            discrepancies[h, i] -= factor_eigenvalues[h] * simulated[h, i]
            discrepancies[h, i] -= np.sqrt(factor_eigenvalues[h]) * rng.standard_normal()
            discrepancies[h, i] /= 1 + factor_eigenvalues[h] * eigenvalues[i]
    rotated_b = discrepancies @ basis.T @ scaled.T
    for h in range(factor_count):
        for j in range(len(x)):
            rotated_b[h, j] = local[j] * (standard[h, j] + rotated_b[h, j])
    np.dot(inverse_transform, rotated_b, state.b)
    np.dot(state.b, x, state.scores)


@subroutine
def _compute_log_posterior(
    problem: BsmlProblem,
    state: BsmlState,
    eigenvalues: np.ndarray,
    y: np.ndarray,
    scatter: np.ndarray,
) -> float:
    """Return the log likelihood plus the log prior of log tau and A; -inf if ill-conditioned."""
    noise_log_likelihood = compute_noise_log_likelihood(problem, state.noise, scatter)
    factor_eigenvalues, _, weighted_loadings = diagonalise_factors(state)
    if not factor_eigenvalues[-1] * eigenvalues[-1] < _MAX_SIGNAL_TO_NOISE:
        return -np.inf
    linear_terms, twice_log_density, determinant = weighted_loadings @ y, 0.0, 1.0
    for k in range(len(y)):
        twice_log_density -= compute_dot(state.a[k], state.a[k])
    for h in range(len(factor_eigenvalues)):
        twice_log_density += 2 * compute_log_half_cauchy(state.tau[h])
        for i in range(len(eigenvalues)):
            variance_ratio = 1 + factor_eigenvalues[h] * eigenvalues[i]
            twice_log_density += eigenvalues[i] * linear_terms[h, i] ** 2 / variance_ratio
            determinant *= variance_ratio
            if determinant > 1e250:
                twice_log_density, determinant = twice_log_density - np.log(determinant), 1.0
    return (twice_log_density - np.log(determinant)) / 2 + noise_log_likelihood
