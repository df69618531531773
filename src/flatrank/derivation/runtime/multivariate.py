"""Stan's vector and matrix distributions. `factor` is a lower-triangular Cholesky factor."""

from typing import Any

import numpy as np
from scipy import special

from flatrank.derivation.runtime.distribution import Shape
from flatrank.derivation.runtime.functions import cholesky_decompose
from flatrank.derivation.runtime.univariate import FAMILIES, define_alias, define_family

__all__ = ["FAMILIES"]

Generator = np.random.Generator


def _sample_normal(rng: Generator, shape: Shape, mean: Any, factor: Any) -> Any:
    return mean + rng.standard_normal(shape) @ np.tril(factor).T


def _sample_student_t(rng: Generator, shape: Shape, nu: Any, mean: Any, factor: Any) -> Any:
    scale = np.sqrt(nu / rng.chisquare(nu, (*shape[:-1], 1)))
    return mean + scale * _sample_normal(rng, shape, 0, factor)


def _compute_squared_distance(value: Any, mean: Any, factor: Any) -> Any:
    return np.sum(np.linalg.solve(np.tril(factor), (value - mean).T) ** 2, axis=0)


def _compute_normal_log_density(value: Any, mean: Any, factor: Any) -> Any:
    constant = np.log(np.sqrt(2 * np.pi) * np.diag(factor)).sum()
    return -0.5 * _compute_squared_distance(value, mean, factor) - constant


def _compute_student_t_log_density(value: Any, nu: Any, mean: Any, factor: Any) -> Any:
    exponent = (nu + len(factor)) / 2
    constant = special.gammaln(exponent) - special.gammaln(nu / 2)
    constant -= np.log(np.sqrt(nu * np.pi) * np.diag(factor)).sum()
    return constant - exponent * np.log1p(_compute_squared_distance(value, mean, factor) / nu)


def _sample_dirichlet(rng: Generator, shape: Shape, alpha: Any) -> Any:
    # Gamma(a) is Gamma(a + 1) U^(1/a), whose logarithm does not underflow for a small alpha.
    log_gamma = np.log(rng.standard_gamma(alpha + 1, shape)) - rng.exponential(size=shape) / alpha
    return special.softmax(log_gamma, axis=-1)


def _compute_dirichlet_log_density(value: Any, alpha: Any) -> Any:
    terms = special.xlogy(alpha - 1, value) - special.gammaln(alpha)
    return terms.sum(-1) + special.gammaln(alpha.sum(-1))


def _compute_multinomial_log_mass(value: Any, probabilities: Any, total: Any) -> Any:
    terms = special.xlogy(value, probabilities) - special.gammaln(value + 1)
    return terms.sum(-1) + special.gammaln(total + 1)


def _sample_bartlett_factor(rng: Generator, shape: Shape, degrees_of_freedom: Any) -> Any:
    """Draw the Cholesky factor of a Wishart matrix whose scale is the identity."""
    indices = np.arange(shape[-1])
    factor = np.tril(rng.standard_normal(shape), -1)
    factor[..., indices, indices] = np.sqrt(rng.chisquare(degrees_of_freedom - indices, shape[:-1]))
    return factor


def _sample_lkj_factor(rng: Generator, shape: Shape, eta: Any) -> Any:
    # The correlation matrix of a Wishart(K - 1 + 2 eta, I) matrix has the LKJ(eta) distribution.
    factor = _sample_bartlett_factor(rng, shape, shape[-1] - 1 + 2 * eta)
    return factor / np.linalg.norm(factor, axis=-1, keepdims=True)


def _multiply_by_transpose(factor: Any) -> Any:
    return factor @ factor.swapaxes(-1, -2)


def _sample_wishart(rng: Generator, shape: Shape, nu: Any, factor: Any) -> Any:
    return _multiply_by_transpose(factor @ _sample_bartlett_factor(rng, shape, nu))


def _sample_inverse_wishart(rng: Generator, shape: Shape, nu: Any, factor: Any) -> Any:
    bartlett_inverse = np.linalg.inv(_sample_bartlett_factor(rng, shape, nu))
    return _multiply_by_transpose(factor @ bartlett_inverse.swapaxes(-1, -2))


define_family(
    "multi_normal_cholesky",
    "finite_vector finite_matrix",
    _sample_normal,
    compute_log_density=_compute_normal_log_density,
    event_dimension_count=1,
)
define_family(
    "multi_student_t_cholesky",
    "positive finite_vector finite_matrix",
    _sample_student_t,
    compute_log_density=_compute_student_t_log_density,
    event_dimension_count=1,
)
define_family(
    "dirichlet",
    "positive_vector",
    _sample_dirichlet,
    compute_log_density=_compute_dirichlet_log_density,
    event_dimension_count=1,
    constrained_type="simplex",
)
# Stan takes the total count from the variate, so here it is one more argument.
define_family(
    "multinomial",
    "simplex nonnegative",
    lambda rng, shape, probabilities, total: rng.multinomial(total, probabilities),
    compute_log_density=_compute_multinomial_log_mass,
    event_dimension_count=1,
    is_discrete=True,
)
define_family(
    "lkj_corr_cholesky",
    "positive",
    _sample_lkj_factor,
    event_dimension_count=2,
    constrained_type="cholesky_factor_corr",
)
define_family(
    "lkj_corr",
    "positive",
    lambda rng, shape, eta: _multiply_by_transpose(_sample_lkj_factor(rng, shape, eta)),
    event_dimension_count=2,
    constrained_type="corr_matrix",
)
for _name, _sample in [("wishart", _sample_wishart), ("inv_wishart", _sample_inverse_wishart)]:
    define_family(
        _name,
        "positive finite_matrix",
        _sample,
        event_dimension_count=2,
        constrained_type="cov_matrix",
        convert_arguments=lambda nu, scale: (nu, cholesky_decompose(scale)),
    )

define_alias(
    "multi_normal", "multi_normal_cholesky", lambda mean, scale: (mean, cholesky_decompose(scale))
)
define_alias(
    "multi_normal_prec", "multi_normal", lambda mean, precision: (mean, np.linalg.inv(precision))
)
define_alias(
    "multi_student_t",
    "multi_student_t_cholesky",
    lambda nu, mean, scale: (nu, mean, cholesky_decompose(scale)),
)
define_alias(
    "multinomial_logit", "multinomial", lambda logits, total: (special.softmax(logits), total)
)
