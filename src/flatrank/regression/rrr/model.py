"""The model, on the standardised scale, and the state of a chain.

    Y = intercept + X G A + E       G is p x k, and A is k x c
    G_jh ~ N(0, (scale u_j)²)       A_hl ~ N(0, 1), and intercept ~ N(0, 10² Sigma)
    E_i ~ Student-t(nu, 0, Sigma)   nu - 4 c ~ Gamma(2, rate 0.1)

The module `noise` defines the prior of Sigma. If an outcome is skewed, nu is effectively infinite:
Student-t weights would estimate its mode, not its mean.

With probability outlier_rate ~ Beta(1, 199), a cell is an outlier: a Cauchy(0, 3) draw replaces it.

Half-normal prior: u_j = lambda_j^(1 / (1 + density)) with lambda_j ~ half-normal(0, 1), density ~
half-Cauchy(1) and scale ~ half-Cauchy(2.5 / √(k p)). At density 0 and scale 1, this is the
prior of Files, Strelioff and Bonnevie (2019).

Horseshoe prior: u_j² = v² / (1 + v²) with v = density x lambda_j, lambda_j ~ half-Cauchy(1),
density ~ half-Cauchy(1 / √p) and scale ~ half-Cauchy(2.5 / √(k √p)). This is the regularised
horseshoe (Piironen and Vehtari 2017) with slab width `scale` and global scale `scale x density`.
docs/explanation/regression-models.md gives the reasons for these choices.
"""

from typing import NamedTuple

import numpy as np

from flatrank.regression.linear_algebra import subroutine
from flatrank.regression.noise import (
    NoiseState,
    get_barrier,
)

INTERCEPT_SD = 10.0
SIGNAL_MEDIAN = 2.5  # collinear predictors need coefficients that are far larger than their effect
# With a lower nu, many outcomes make a row's weight the inverse of its own variance, and the fit
# ignores the rows that vary most, which often hold most of the signal.
MIN_NU_PER_OUTCOME, NU_RATE = 4.0, 0.1
GAUSSIAN_MIN_NU = 1e6
INLIER_PRIOR_COUNT, OUTLIER_SCALE = 199.0, 3.0


class RrrProblem(NamedTuple):
    x: np.ndarray  # (p, n)
    y: np.ndarray  # (n, c), NaN where missing
    outlier_density: np.ndarray  # (n, c), of each value as an outlier; 0 if not eligible
    horseshoe: bool
    scale_median: float
    density_median: float
    min_nu: float
    barrier: float  # see `noise`


class RrrState(NamedTuple):
    left: np.ndarray  # Gᵀ: (k, p)
    right: np.ndarray  # A: (k, c)
    intercept: np.ndarray
    noise: NoiseState
    local: np.ndarray  # lambda
    weights: np.ndarray  # (n,); given these, row i's noise is N(0, Sigma / weight)
    imputed_y: np.ndarray  # y, with outlying and missing cells imputed
    # Arrays of one element, so that compiled code can update them in place.
    scale: np.ndarray
    density: np.ndarray
    nu: np.ndarray
    outlier_rate: np.ndarray


def create_problem(
    x: np.ndarray,
    y: np.ndarray,
    rank: int,
    horseshoe: bool,
    is_protected: np.ndarray,
    is_gaussian: bool,
) -> RrrProblem:
    """Bundle the data and priors. Cells of `y` in the mask `is_protected` cannot be outliers."""
    p, c = x.shape[1], y.shape[1]
    has_outcome = ~np.isnan(y).all(axis=1)
    outlier_density = np.nan_to_num(
        ~is_protected / (np.pi * OUTLIER_SCALE * (1 + (y / OUTLIER_SCALE) ** 2))
    )
    return RrrProblem(
        x=np.array(x[has_outcome].T, dtype=float, order="C"),
        y=np.ascontiguousarray(y[has_outcome], dtype=float),
        outlier_density=np.ascontiguousarray(outlier_density[has_outcome]),
        horseshoe=horseshoe,
        scale_median=SIGNAL_MEDIAN / (rank * (p**0.5 if horseshoe else p)) ** 0.5,
        density_median=p**-0.5 if horseshoe else 1.0,
        min_nu=GAUSSIAN_MIN_NU if is_gaussian else MIN_NU_PER_OUTCOME * c,
        barrier=get_barrier(*x.shape),
    )


@subroutine
def compute_relative_sd(horseshoe: bool, local: float, density: float) -> float:
    """Return u_j, the prior sd of a row of G in units of `scale`."""
    if not horseshoe:
        return local ** (1 / (1 + density))
    value = local * density
    return value / np.sqrt(1 + value * value)


@subroutine
def compute_prior_sd(problem: RrrProblem, state: RrrState) -> np.ndarray:
    sd = np.empty(len(state.local))
    for j, local in enumerate(state.local):
        sd[j] = state.scale[0] * compute_relative_sd(problem.horseshoe, local, state.density[0])
    return sd
