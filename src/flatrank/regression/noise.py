"""The noise covariance of all models: Sigma = Lᵀ L + diag(variance), with m noise factors.

    L_hk ~ N(0, omega_h²)       omega_h ~ half-Cauchy(0.5 / √m)
    √variance_k ~ half-normal(0, 1) times exp(-barrier / (2 variance_k))

The noise has the same low-rank form as the signal. Under a prior that makes correlation expensive,
such as an inverse-Wishart with many outcomes, a wide table explains shared noise by its predictors.
With m = 0, Sigma is diagonal. F denotes the latent scores of the noise factors, and q the number of
outcomes.
"""

from typing import NamedTuple

import numpy as np

from flatrank.regression.arrays import decompose_symmetric, scale_vector
from flatrank.regression.linear_algebra import (
    add_multiple,
    compute_dot,
    factorise_cholesky,
    kernel,
    solve_lower,
    subroutine,
)
from flatrank.regression.metropolis import (
    accept_proposal,
    compute_cauchy_log_ratio,
    draw_multiplier,
)

MAX_NOISE_FACTOR_COUNT = 20
# The barrier adds to each outcome's residual sum of squares. With p >= n - 1 the predictors can
# interpolate the noise, and the variance would collapse. Otherwise only exact outcomes need it.
_WIDE_BARRIER = 0.01
_TALL_BARRIER = 1e-8


class NoiseState(NamedTuple):
    """Kernels update the arrays in place, and call `refresh_precision` afterwards."""

    variance: np.ndarray  # (q,)
    loadings: np.ndarray  # L: (m, q)
    scales: np.ndarray  # omega: (m,)
    precision: np.ndarray  # Sigma⁻¹
    scale_median: float  # of the prior of omega
    barrier: float


def get_barrier(row_count: int, predictor_count: int) -> float:
    return _WIDE_BARRIER if predictor_count >= row_count - 1 else _TALL_BARRIER


def create_initial_noise(
    rng: np.random.Generator, covariance: np.ndarray, barrier: float, is_correlated: bool = True
) -> NoiseState:
    """Return a random state that attributes the outcomes' whole `covariance` to noise."""
    outcome_count = len(covariance)
    factor_count = min(outcome_count - 1, MAX_NOISE_FACTOR_COUNT) if is_correlated else 0
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    leading = slice(outcome_count - factor_count, None)
    sizes = np.sqrt(np.maximum(eigenvalues[leading], 1e-6) * rng.uniform(0.3, 0.8, factor_count))
    loadings = np.ascontiguousarray((eigenvectors[:, leading] * sizes).T)
    noise = NoiseState(
        variance=np.maximum(covariance.diagonal() - np.square(loadings).sum(axis=0), 1e-4),
        loadings=loadings,
        scales=sizes / np.sqrt(outcome_count),
        precision=np.empty_like(covariance, order="C"),
        scale_median=0.5 / max(factor_count, 1) ** 0.5,
        barrier=barrier,
    )
    refresh_precision(noise)
    return noise


def create_initial_loadings(
    rng: np.random.Generator, covariance: np.ndarray, factor_count: int
) -> np.ndarray:
    """Return signal loadings, (factors, q), along the principal axes of the outcomes' covariance.

    With many outcomes, random loadings rarely find an axis that a noise factor already explains.
    """
    outcome_count = len(covariance)
    axes = np.linalg.eigh(covariance).eigenvectors[:, ::-1][:, :factor_count].T
    sizes = np.sqrt(outcome_count) * rng.uniform(0.5, 1.5, (factor_count, 1))
    return np.ascontiguousarray(sizes * axes)


def compute_marginal_sd(noise: NoiseState) -> np.ndarray:
    return np.sqrt(noise.variance + np.square(noise.loadings).sum(axis=0))


@kernel
def refresh_precision(noise: NoiseState) -> float:
    """Recompute Sigma⁻¹ by the Woodbury identity. Return log det Sigma; inf if ill-conditioned."""
    lower, whitened = _factorise_scores(noise.loadings, noise.variance)
    if len(lower) != len(noise.scales):
        return np.inf
    log_determinant = 0.0
    for h in range(len(lower)):
        log_determinant += 2 * np.log(lower[h, h])
    np.dot(whitened, whitened.T, noise.precision)
    scale_vector(noise.precision.ravel(), -1.0)
    for k, variance in enumerate(noise.variance):
        noise.precision[k, k] += 1 / variance
        log_determinant += np.log(variance)
    return log_determinant


@subroutine
def draw_noise_vector(rng: np.random.Generator, noise: NoiseState) -> np.ndarray:
    """Draw from N(0, Sigma)."""
    vector = np.empty(len(noise.variance))
    for k, variance in enumerate(noise.variance):
        vector[k] = np.sqrt(variance) * rng.standard_normal()
    for h in range(len(noise.scales)):
        add_multiple(vector, rng.standard_normal(), noise.loadings[h])
    return vector


@kernel
def draw_signal_loadings(
    rng: np.random.Generator, noise: NoiseState, gram: np.ndarray, cross: np.ndarray
) -> np.ndarray:
    """Draw the standard normal A of Y = S A + noise, given SᵀS (`gram`) and SᵀY (`cross`).

    Along an eigenvector of SᵀS with eigenvalue s, a prior draw is corrected by (Sigma + s I)⁻¹
    times the difference of observed and simulated data (Bhattacharya et al. 2016).
    """
    eigenvalues, rotation = decompose_symmetric(gram)
    rotated = rotation @ cross
    for h, eigenvalue in enumerate(eigenvalues):
        row, variance = rotated[h], noise.variance.copy()
        prior_draw = np.empty(len(row))
        add_multiple(row, np.sqrt(eigenvalue), draw_noise_vector(rng, noise))
        for k in range(len(row)):
            prior_draw[k] = rng.standard_normal()
            row[k] -= eigenvalue * prior_draw[k]
            variance[k] += eigenvalue
        whitened = _factorise_scores(noise.loadings, variance)[1]
        projection = np.zeros(whitened.shape[1])
        for k in range(len(row)):
            add_multiple(projection, row[k], whitened[k])
        for k in range(len(row)):
            row[k] = prior_draw[k] + row[k] / variance[k] - compute_dot(whitened[k], projection)
    return rotation.T @ rotated


@subroutine
def scale_component(noise: NoiseState, index: int, factor: float) -> float:
    """Multiply one sd by `factor`, and return the log prior ratio with its Jacobian.

    An `index` below q selects an outcome's variance. Index q + h selects omega_h with row h of L.
    """
    if index < len(noise.variance):
        old, new = noise.variance[index], noise.variance[index] * factor**2
        noise.variance[index] = new
        return np.log(factor) + (old - new + noise.barrier * (1 / old - 1 / new)) / 2
    h = index - len(noise.variance)
    log_ratio = compute_cauchy_log_ratio(noise.scales[h], factor, noise.scale_median)
    noise.scales[h] *= factor
    scale_vector(noise.loadings[h], factor)
    return log_ratio


@subroutine
def scale_covariance(noise: NoiseState, factor: float) -> float:
    """Apply `scale_component` to every component, which multiplies Sigma by `factor`²."""
    log_ratio = 0.0
    for index in range(len(noise.variance) + len(noise.scales)):
        log_ratio += scale_component(noise, index, factor)
    return log_ratio


@kernel
def update_noise(
    rng: np.random.Generator, noise: NoiseState, residuals: np.ndarray, observation_count: int
) -> None:
    """Update Sigma given `observation_count` independent residual vectors.

    `residuals`, of shape (q, columns), is any root of their sum of outer products with at most
    `observation_count` columns.
    """
    lower, whitened = _factorise_scores(noise.loadings, noise.variance)
    if len(lower) != len(noise.scales):
        return
    gram, cross = _draw_score_products(rng, lower, whitened, residuals, observation_count)
    _draw_noise_loadings(rng, noise, gram, cross)
    explained = noise.loadings.T @ gram
    for k in range(len(residuals)):
        square_sum = compute_dot(residuals[k], residuals[k])
        for h in range(len(gram)):
            square_sum += noise.loadings[h, k] * (explained[k, h] - 2 * cross[h, k])
        rate = max(square_sum, 0.0) + noise.barrier
        noise.variance[k] = _redraw_variance(rng, noise.variance[k], rate, observation_count)
    _update_scales(rng, noise, gram, cross)
    _apply_scale_and_shear_moves(rng, noise, gram, observation_count)
    refresh_precision(noise)


@kernel
def _factorise_scores(loadings: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return R, the Cholesky factor of I + L D⁻¹ Lᵀ, and D⁻¹ Lᵀ R⁻ᵀ, with D = diag(variance).

    R is empty if the matrix is ill-conditioned.
    """
    whitened = loadings.T.copy()
    for k in range(len(variance)):
        scale_vector(whitened[k], 1 / variance[k])
    lower = loadings @ whitened
    for h in range(len(lower)):
        lower[h, h] += 1
    if not factorise_cholesky(lower):
        return np.empty((0, 0)), whitened
    for k in range(len(whitened)):
        solve_lower(lower, whitened[k])
    return lower, whitened


@subroutine
def _draw_score_products(
    rng: np.random.Generator,
    lower: np.ndarray,
    whitened: np.ndarray,
    residuals: np.ndarray,
    observation_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw F given the residuals E, and return F Fᵀ and F Eᵀ."""
    factor_count, column_count = len(lower), residuals.shape[1]
    scores = whitened.T @ residuals
    # Observations beyond the root's columns have zero residuals: Bartlett's decomposition applies.
    extra_count = observation_count - column_count
    extra_scores = np.zeros((factor_count, min(factor_count, extra_count)))
    for h in range(factor_count):
        for i in range(column_count):
            scores[h, i] += rng.standard_normal()
        for i in range(min(h, extra_count)):
            extra_scores[h, i] = rng.standard_normal()
        if h < extra_count:
            extra_scores[h, h] = np.sqrt(2 * rng.standard_gamma((extra_count - h) / 2))
    for block in (scores, extra_scores):  # back substitution with Rᵀ
        for h in range(factor_count - 1, -1, -1):
            scale_vector(block[h], 1 / lower[h, h])
            for other in range(h):
                add_multiple(block[other], -lower[h, other], block[h])
    gram = scores @ scores.T
    add_multiple(gram.ravel(), 1.0, (extra_scores @ extra_scores.T).ravel())
    return gram, scores @ residuals.T


@subroutine
def _draw_noise_loadings(
    rng: np.random.Generator, noise: NoiseState, gram: np.ndarray, cross: np.ndarray
) -> None:
    """Draw L given F. One eigendecomposition diagonalises every outcome's regression on F."""
    if not len(gram):
        return
    scaled_gram = gram.copy()
    for h, scale in enumerate(noise.scales):
        for other, other_scale in enumerate(noise.scales):
            scaled_gram[h, other] *= scale * other_scale
    eigenvalues, basis = decompose_symmetric(scaled_gram)
    for d in range(len(basis)):
        for h, scale in enumerate(noise.scales):
            basis[d, h] *= scale
    rotated = basis @ cross
    for d, eigenvalue in enumerate(eigenvalues):
        for k, variance in enumerate(noise.variance):
            total = variance + eigenvalue
            rotated[d, k] = (
                rotated[d, k] / total + np.sqrt(variance / total) * rng.standard_normal()
            )
    np.dot(basis.T, rotated, noise.loadings)


@subroutine
def _update_scales(
    rng: np.random.Generator, noise: NoiseState, gram: np.ndarray, cross: np.ndarray
) -> None:
    """Update each omega_h given L, and then with L_h / omega_h fixed."""
    loadings, outcome_count = noise.loadings, len(noise.variance)
    for h in range(len(gram)):
        # The half-Cauchy prior is a mixture of inverse gammas, which is conjugate.
        rate = rng.standard_exponential() / (noise.scale_median**-2 + noise.scales[h] ** -2)
        rate += compute_dot(loadings[h], loadings[h]) / 2
        noise.scales[h] = np.sqrt(rate / rng.standard_gamma((outcome_count + 1) / 2))

        gradient, slope, curvature = cross[h].copy(), 0.0, 0.0
        for other in range(len(gram)):
            add_multiple(gradient, -gram[h, other], loadings[other])
        for k, variance in enumerate(noise.variance):
            slope += gradient[k] * loadings[h, k] / variance
            curvature += gram[h, h] * loadings[h, k] ** 2 / variance
        factor = draw_multiplier(rng, 0.2, 2.0)
        log_ratio = (factor - 1) * (slope - curvature * (factor - 1) / 2)
        log_ratio += compute_cauchy_log_ratio(noise.scales[h], factor, noise.scale_median)
        if accept_proposal(rng, log_ratio):
            scale_component(noise, outcome_count + h, factor)


@subroutine
def _apply_scale_and_shear_moves(
    rng: np.random.Generator, noise: NoiseState, gram: np.ndarray, observation_count: int
) -> None:
    """Shear and rescale F against L, with Fᵀ L fixed. F enters only through `gram`."""
    loadings = noise.loadings
    for source in range(len(gram)):
        for target in range(len(gram)):
            if target == source:
                continue
            prior_precision = noise.scales[source] ** -2
            precision = gram[source, source]
            precision += prior_precision * compute_dot(loadings[target], loadings[target])
            linear_term = prior_precision * compute_dot(loadings[source], loadings[target])
            linear_term -= gram[source, target]
            shear = linear_term / precision + rng.standard_normal() / np.sqrt(precision)
            add_multiple(loadings[source], -shear, loadings[target])
            add_multiple(gram[target], shear, gram[source])
            for h in range(len(gram)):
                gram[h, target] += shear * gram[h, source]
    for h in range(len(gram)):
        factor = np.sqrt(gram[h, h] / (2 * rng.standard_gamma(observation_count / 2)))
        if accept_proposal(
            rng, compute_cauchy_log_ratio(noise.scales[h], factor, noise.scale_median)
        ):
            scale_component(noise, len(noise.variance) + h, factor)


@subroutine
def _redraw_variance(
    rng: np.random.Generator, current: float, rate: float, observation_count: int
) -> float:
    """Run a Metropolis step with a Student-t proposal at the conditional mode of log variance."""
    shape = (observation_count - 1) / 2
    mode = rate / (shape + np.sqrt(shape * shape + rate))
    proposal_scale = np.sqrt(2 / (mode + rate / mode))
    new, old = rng.standard_t(8.0), np.log(current / mode) / proposal_scale
    proposed = mode * np.exp(proposal_scale * new)
    log_ratio = shape * proposal_scale * (old - new)
    log_ratio += (current - proposed + rate / current - rate / proposed) / 2
    log_ratio += 4.5 * np.log((8 + new * new) / (8 + old * old))
    return proposed if accept_proposal(rng, log_ratio) else current
