"""Scale and shear moves, along the directions in which B, A and tau are not identified.

The moves act on the active set. Shearing the many inactive rows would be rejected by their prior,
so they are fixed, and their small contribution to the fit enters as a Gaussian term.

Under the entrywise prior, z = b / (lambda tau) is fixed, which makes b Cauchy with scale tau |z|.
An entry can then move between zero and a large value, which it cannot given lambda.
"""

from typing import NamedTuple

import numpy as np

from flatrank.regression.bsml.active_set import ActiveSet
from flatrank.regression.bsml.model import BsmlProblem, BsmlState, compute_prior_sd
from flatrank.regression.linear_algebra import compute_dot, kernel, subroutine

_JUMP_COUNT = 2
_LOG_TAU_WINDOW = 3.0
_STRONG_SIGNAL = 30.0  # a sum of squares, in units of the noise variance
_WEAK_SHEAR_PROBABILITY = 0.05


class _Partition(NamedTuple):
    """B partitioned into active and inactive rows. F is the scores of the inactive rows."""

    b: np.ndarray  # (factors, active predictors)
    prior_scale: np.ndarray  # the prior scale of each of those entries
    is_cauchy: bool  # or else normal
    inactive_scores: np.ndarray  # F
    gram: np.ndarray  # F Fᵀ
    cross: np.ndarray  # F (Y - the active rows' fit)ᵀ


@kernel
def rescale_columns(rng: np.random.Generator, state: BsmlState) -> None:
    """Rescale each column of A against its column of B and its tau, with B Aᵀ fixed."""
    for h in range(len(state.tau)):
        # The half-Cauchy prior of tau, as a mixture of inverse gammas, makes the ratio conjugate.
        rate = rng.standard_exponential() / (1 + state.tau[h] ** 2)
        for k in range(len(state.a)):
            rate += 0.5 * state.a[k, h] ** 2
        ratio = np.sqrt(rate / rng.standard_gamma((len(state.a) + 1) / 2))
        state.tau[h] *= ratio
        for k in range(len(state.a)):
            state.a[k, h] /= ratio
        for matrix in (state.b, state.scores):
            for i in range(matrix.shape[1]):
                matrix[h, i] *= ratio


@kernel
def apply_scale_and_shear_moves(
    rng: np.random.Generator,
    problem: BsmlProblem,
    state: BsmlState,
    active_set: ActiveSet,
    entrywise: bool,
) -> None:
    """Redraw each tau with the inactive rows proportional to it, then shear pairs of columns."""
    factor_count = len(state.tau)
    partition = _partition_rows(problem, state, active_set, entrywise)
    for h in range(factor_count):
        ratio = _draw_tau_ratio(rng, state, partition, h)
        state.tau[h] *= ratio
        for j in range(state.b.shape[1]):
            state.b[h, j] *= ratio
        for matrix in (
            partition.prior_scale,
            partition.inactive_scores,
            partition.gram,
            partition.cross,
        ):
            for i in range(matrix.shape[1]):
                matrix[h, i] *= ratio
        for k in range(factor_count):
            partition.gram[k, h] *= ratio
    if len(active_set.rows):
        _shear_pairs(rng, state, partition, active_set.gram[0, 0])
    np.dot(partition.b, active_set.x, state.scores)
    for h in range(factor_count):
        for i in range(partition.inactive_scores.shape[1]):
            state.scores[h, i] += partition.inactive_scores[h, i]
        for s, j in enumerate(active_set.rows):
            state.b[h, j] = partition.b[h, s]
            if entrywise:
                state.local[h, j] = abs(partition.b[h, s]) / partition.prior_scale[h, s]


@subroutine
def _partition_rows(
    problem: BsmlProblem, state: BsmlState, active_set: ActiveSet, entrywise: bool
) -> _Partition:
    shape = (len(state.tau), len(active_set.rows))
    b, prior_scale = np.empty(shape), np.empty(shape)
    for h in range(len(b)):
        for s, j in enumerate(active_set.rows):
            b[h, s] = state.b[h, j]
            prior_scale[h, s] = (
                abs(b[h, s]) / state.local[h, j] if entrywise else compute_prior_sd(state, h, j)
            )
    active_scores = b @ active_set.x
    inactive_scores = state.scores - active_scores
    return _Partition(
        b,
        prior_scale,
        entrywise,
        inactive_scores,
        inactive_scores @ inactive_scores.T,
        inactive_scores @ (problem.y - state.a @ active_scores).T,
    )


@subroutine
def _compute_likelihood_terms(
    state: BsmlState, partition: _Partition, h: int, k: int
) -> tuple[float, float]:
    """Return the slope and curvature in t of the log likelihood when t a_h F_k is added."""
    a, gram = state.a, partition.gram
    weighted_column = state.noise.precision @ a[:, h].copy()
    slope = curvature = 0.0
    for i in range(len(a)):
        residual_product = partition.cross[k, i] - compute_dot(gram[k], a[i])
        slope += residual_product * weighted_column[i]
        curvature += gram[k, k] * a[i, h] * weighted_column[i]
    return slope, curvature


@subroutine
def _compute_log_prior(partition: _Partition, h: int, k: int, t: float, ratio: float) -> float:
    """Return the unnormalised log prior of b_h - t b_k, with its scales times `ratio`."""
    b, prior_scale, log_sum, product = partition.b, partition.prior_scale, 0.0, 1.0
    if not partition.is_cauchy:
        for s in range(b.shape[1]):
            log_sum += ((b[h, s] - t * b[k, s]) / prior_scale[h, s]) ** 2
        return -0.5 * log_sum / ratio**2 - b.shape[1] * np.log(ratio)
    for s in range(b.shape[1]):
        product *= ratio + ((b[h, s] - t * b[k, s]) / prior_scale[h, s]) ** 2 / ratio
        if not 1e-150 < product < 1e150:
            log_sum, product = log_sum + np.log(product), 1.0
    return -log_sum - np.log(product)


@subroutine
def _draw_tau_ratio(
    rng: np.random.Generator, state: BsmlState, partition: _Partition, h: int
) -> float:
    """Slice-sample the log of the factor by which tau_h changes."""
    slope, curvature = _compute_likelihood_terms(state, partition, h, h)
    tau = state.tau[h]
    slice_level = _compute_log_prior(partition, h, h, 0.0, 1.0) - np.log1p(tau * tau)
    slice_level -= rng.standard_exponential()
    low = -_LOG_TAU_WINDOW * rng.random()
    high = low + _LOG_TAU_WINDOW
    while True:
        step = low + (high - low) * rng.random()
        ratio = np.exp(step)
        log_density = step + (ratio - 1) * (slope - 0.5 * curvature * (ratio - 1))
        log_density += _compute_log_prior(partition, h, h, 0.0, ratio)
        if not log_density - np.log1p((tau * ratio) ** 2) < slice_level:
            return ratio
        low, high = (step, high) if step < 0 else (low, step)


@subroutine
def _shear_pairs(
    rng: np.random.Generator, state: BsmlState, partition: _Partition, x_squares: float
) -> None:
    """Shear the pairs of columns that both carry signal, by a shear-invariant criterion."""
    b = partition.b
    for h in range(len(b)):
        column = state.a[:, h].copy()
        weight = x_squares * compute_dot(column, state.noise.precision @ column)
        for k in range(len(b)):
            source_norm = compute_dot(b[k], b[k])
            if k != h and weight * source_norm > _STRONG_SIGNAL:
                orthogonal_norm = (
                    compute_dot(b[h], b[h]) - compute_dot(b[h], b[k]) ** 2 / source_norm
                )
                if (
                    weight * orthogonal_norm > _STRONG_SIGNAL
                    or rng.random() < _WEAK_SHEAR_PROBABILITY
                ):
                    _shear_pair(rng, state, partition, h, k)


@subroutine
def _shear_pair(
    rng: np.random.Generator, state: BsmlState, partition: _Partition, h: int, k: int
) -> None:
    """Subtract t b_k from the active b_h and add t a_h to a_k, with their product fixed."""
    a, b, prior_scale = state.a, partition.b, partition.prior_scale
    slope, curvature = _compute_likelihood_terms(state, partition, h, k)
    for i in range(len(a)):
        slope -= a[i, h] * a[i, k]
        curvature += a[i, h] ** 2
    if partition.is_cauchy:
        t = _draw_cauchy_shear(rng, partition, h, k, slope / curvature, curvature)
    else:
        for s in range(b.shape[1]):
            slope += b[h, s] * b[k, s] / prior_scale[h, s] ** 2
            curvature += (b[k, s] / prior_scale[h, s]) ** 2
        t = slope / curvature + rng.standard_normal() / np.sqrt(curvature)
    for s in range(b.shape[1]):
        b[h, s] -= t * b[k, s]
    for i in range(len(a)):
        a[i, k] += t * a[i, h]


@subroutine
def _draw_cauchy_shear(
    rng: np.random.Generator, partition: _Partition, h: int, k: int, mean: float, curvature: float
) -> float:
    """Update t from 0, for a normal density times the Cauchy prior of b_h - t b_k."""
    b, prior_scale = partition.b, partition.prior_scale
    # The prior has a sharp peak wherever an entry is zero, so propose those values.
    t, current = 0.0, _compute_log_prior(partition, h, k, 0.0, 1.0)
    current_proposal = _compute_jump_density(b, prior_scale, h, k, 0.0)
    for _ in range(_JUMP_COUNT):
        s = int(rng.random() * b.shape[1])
        new = (b[h, s] + prior_scale[h, s] * np.tan(np.pi * rng.random())) / b[k, s]
        log_density, new_proposal = (
            _compute_log_prior(partition, h, k, new, 1.0),
            _compute_jump_density(b, prior_scale, h, k, new),
        )
        log_ratio = log_density - current + 0.5 * curvature * ((t - mean) ** 2 - (new - mean) ** 2)
        if rng.random() * new_proposal < current_proposal * np.exp(log_ratio):
            t, current, current_proposal = new, log_density, new_proposal

    # Then an elliptical slice step, which needs no step size.
    slice_level = current - rng.standard_exponential()
    auxiliary = rng.standard_normal() / np.sqrt(curvature)
    angle = 2 * np.pi * rng.random()
    low, high = angle - 2 * np.pi, angle
    while True:
        new = t + (t - mean) * (np.cos(angle) - 1) + auxiliary * np.sin(angle)
        if not _compute_log_prior(partition, h, k, new, 1.0) < slice_level:
            return new
        low, high = (angle, high) if angle < 0 else (low, angle)
        angle = low + (high - low) * rng.random()


@subroutine
def _compute_jump_density(
    b: np.ndarray, prior_scale: np.ndarray, h: int, k: int, t: float
) -> float:
    density = 0.0
    for s in range(b.shape[1]):
        density += (
            abs(b[k, s])
            * prior_scale[h, s]
            / (prior_scale[h, s] ** 2 + (b[h, s] - t * b[k, s]) ** 2)
        )
    return density
