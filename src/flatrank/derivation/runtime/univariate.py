"""Stan's univariate distributions, with Stan's names and arguments.

In the lambdas, `n` is the shape to draw; the other letters are the arguments in Stan's order.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from flatrank.derivation.runtime.distribution import Family
from flatrank.derivation.runtime.exceptions import RejectionError

FAMILIES: dict[str, Family] = {}
_POSITIVE: dict[str, Any] = {"support": (0, math.inf)}
_COUNT: dict[str, Any] = {"support": (0, math.inf), "is_discrete": True}


def define_family(name: str, domains: str, *functions: Any, **properties: Any) -> None:
    FAMILIES[name] = Family(name, tuple(domains.split()), *functions, **properties)


def define_alias(name: str, base_name: str, convert: Callable[..., tuple[Any, ...]]) -> None:
    """Define `name` as the family `base_name` with the arguments that `convert` returns."""
    base_convert = FAMILIES[base_name].convert_arguments or (lambda *arguments: arguments)
    FAMILIES[name] = FAMILIES[base_name].create_alias(
        name, lambda *arguments: base_convert(*convert(*arguments))
    )


def _sample_uniform(rng: np.random.Generator, shape: Any, lower: Any, upper: Any) -> Any:
    if not np.all(lower < upper):
        raise RejectionError("the lower bound of uniform is not below its upper bound")
    return rng.uniform(lower, upper, shape)


def _sample_skew_normal(rng: np.random.Generator, shape: Any, xi: Any, omega: Any, a: Any) -> Any:
    folded, independent = abs(rng.standard_normal(shape)), rng.standard_normal(shape)
    return xi + omega * (a * folded + independent) / np.hypot(1, a)


def _sample_poisson(rng: np.random.Generator, shape: Any, rate: Any) -> Any:
    # numpy refuses a rate near 2^63. A count from the capped rate still overflows Stan's int.
    return rng.poisson(np.minimum(rate, 1e18), shape)


def _compute_binomial_log_mass(value: Any, trial_count: Any, probability: Any) -> Any:
    failure_count = trial_count - value
    log_coefficient = -np.log1p(trial_count) - special.betaln(failure_count + 1, value + 1)
    return (
        log_coefficient
        + special.xlogy(value, probability)
        + special.xlog1py(failure_count, -probability)
    )


def _sample_categorical(rng: np.random.Generator, shape: Any, probabilities: Any) -> Any:
    thresholds = probabilities.cumsum(-1)[..., :-1]
    return 1 + (np.asarray(rng.random(shape))[..., None] >= thresholds).sum(-1)


def _compute_categorical_log_mass(value: Any, probabilities: Any) -> Any:
    categories = np.arange(1, probabilities.shape[-1] + 1)
    return np.log(np.sum(probabilities * (np.asarray(value)[..., None] == categories), -1))


def _compute_ordinal_probabilities(cdf: Any, predictor: Any, cutpoints: Any) -> tuple[Any]:
    cumulative = cdf(cutpoints - np.asarray(predictor)[..., None])
    return (np.diff(cumulative, prepend=0, append=1),)


def _add_linear_predictor(x: Any, alpha: Any, beta: Any, *others: Any) -> tuple[Any, ...]:
    return (alpha + x @ beta, *others)


define_family(
    "normal",
    "finite positive",
    lambda rng, n, m, s: rng.normal(m, s, n),
    lambda m, s: ("norm", m, s),
    centre_index=0,
)
define_family(
    "student_t",
    "positive finite positive",
    lambda rng, n, v, m, s: m + s * rng.standard_t(v, n),
    lambda v, m, s: ("t", v, m, s),
    centre_index=1,
)
define_family(
    "cauchy",
    "finite positive",
    lambda rng, n, m, s: m + s * rng.standard_cauchy(n),
    lambda m, s: ("cauchy", m, s),
    centre_index=0,
)
define_family(
    "double_exponential",
    "finite positive",
    lambda rng, n, m, s: rng.laplace(m, s, n),
    lambda m, s: ("laplace", m, s),
    centre_index=0,
)
define_family(
    "logistic",
    "finite positive",
    lambda rng, n, m, s: rng.logistic(m, s, n),
    lambda m, s: ("logistic", m, s),
    centre_index=0,
)
define_family(
    "gumbel",
    "finite positive",
    lambda rng, n, m, s: rng.gumbel(m, s, n),
    lambda m, s: ("gumbel_r", m, s),
)
define_family(
    "skew_normal",
    "finite positive finite",
    _sample_skew_normal,
    lambda m, s, a: ("skewnorm", a, m, s),
)
define_family(
    "exp_mod_normal",
    "finite positive positive",
    lambda rng, n, m, s, r: rng.normal(m, s, n) + rng.exponential(1 / r, n),
    lambda m, s, r: ("exponnorm", 1 / (s * r), m, s),
)
define_family("uniform", "finite finite", _sample_uniform, lambda a, b: ("uniform", a, b - a))
define_family(
    "von_mises",
    "finite nonnegative",
    lambda rng, n, m, k: rng.vonmises(m, k, n),
    None,
    lambda y, m, k: k * (np.cos(y - m) - 1) - np.log(2 * np.pi * special.i0e(k)),
)
define_family(
    "lognormal",
    "finite positive",
    lambda rng, n, m, s: rng.lognormal(m, s, n),
    lambda m, s: ("lognorm", s, 0, np.exp(m)),
    **_POSITIVE,
)
define_family(
    "gamma",
    "positive positive",
    lambda rng, n, a, b: rng.standard_gamma(a, n) / b,
    lambda a, b: ("gamma", a, 0, 1 / b),
    **_POSITIVE,
)
define_family(
    "inv_gamma",
    "positive positive",
    lambda rng, n, a, b: np.divide(b, rng.standard_gamma(a, n)),
    lambda a, b: ("invgamma", a, 0, b),
    **_POSITIVE,
)
define_family(
    "weibull",
    "positive positive",
    lambda rng, n, a, s: s * rng.weibull(a, n),
    lambda a, s: ("weibull_min", a, 0, s),
    **_POSITIVE,
)
define_family(
    "frechet",
    "positive positive",
    lambda rng, n, a, s: np.divide(s, rng.weibull(a, n)),
    lambda a, s: ("invweibull", a, 0, s),
    **_POSITIVE,
)
define_family(
    "loglogistic",
    "positive positive",
    lambda rng, n, a, b: a * np.exp(rng.logistic(0, 1 / b, n)),
    lambda a, b: ("fisk", b, 0, a),
    **_POSITIVE,
)
define_family(
    "pareto",
    "positive positive",
    lambda rng, n, m, a: m * (1 + rng.pareto(a, n)),
    lambda m, a: ("pareto", a, 0, m),
    **_POSITIVE,
)
define_family(
    "pareto_type_2",
    "finite positive positive",
    lambda rng, n, m, s, a: m + s * rng.pareto(a, n),
    lambda m, s, a: ("lomax", a, m, s),
)
define_family(
    "beta",
    "positive positive",
    lambda rng, n, a, b: rng.beta(a, b, n),
    lambda a, b: ("beta", a, b),
    support=(0, 1),
)
define_family(
    "binomial",
    "nonnegative probability",
    lambda rng, n, t, p: rng.binomial(t, p, n),
    lambda t, p: ("binom", t, p),
    _compute_binomial_log_mass,
    **_COUNT,
)
define_family(
    "beta_binomial",
    "nonnegative positive positive",
    lambda rng, n, t, a, b: rng.binomial(t, rng.beta(a, b, n)),
    lambda t, a, b: ("betabinom", t, a, b),
    **_COUNT,
)
define_family(
    "poisson",
    "nonnegative",
    _sample_poisson,
    lambda r: ("poisson", r),
    lambda y, r: special.xlogy(y, r) - r - special.gammaln(y + 1),
    **_COUNT,
)
define_family(
    "neg_binomial",
    "positive positive",
    lambda rng, n, a, b: _sample_poisson(rng, n, rng.standard_gamma(a, n) / b),
    lambda a, b: ("nbinom", a, b / (b + 1)),
    **_COUNT,
)
define_family(
    "categorical",
    "simplex",
    _sample_categorical,
    None,
    _compute_categorical_log_mass,
    support=(1, math.inf),
    is_discrete=True,
)

define_alias("std_normal", "normal", lambda: (0.0, 1.0))
define_alias("exponential", "gamma", lambda r: (1.0, r))
define_alias("chi_square", "gamma", lambda v: (v / 2, 0.5))
define_alias("inv_chi_square", "inv_gamma", lambda v: (v / 2, 0.5))
define_alias("scaled_inv_chi_square", "inv_gamma", lambda v, s: (v / 2, v * s * s / 2))
define_alias("rayleigh", "weibull", lambda s: (2.0, s * math.sqrt(2)))
define_alias("beta_proportion", "beta", lambda m, k: (m * k, (1 - m) * k))
define_alias("bernoulli", "binomial", lambda p: (1, p))
define_alias("bernoulli_logit", "bernoulli", lambda a: (special.expit(a),))
define_alias("binomial_logit", "binomial", lambda t, a: (t, special.expit(a)))
define_alias("poisson_log", "poisson", lambda a: (np.exp(a),))
define_alias("neg_binomial_2", "neg_binomial", lambda m, f: (f, np.divide(f, m)))
define_alias("neg_binomial_2_log", "neg_binomial_2", lambda a, f: (np.exp(a), f))
define_alias("categorical_logit", "categorical", lambda a: (special.softmax(a, axis=-1),))
define_alias(
    "ordered_logistic",
    "categorical",
    lambda e, c: _compute_ordinal_probabilities(special.expit, e, c),
)
define_alias(
    "ordered_probit", "categorical", lambda e, c: _compute_ordinal_probabilities(special.ndtr, e, c)
)
define_alias("normal_id_glm", "normal", _add_linear_predictor)
define_alias("bernoulli_logit_glm", "bernoulli_logit", _add_linear_predictor)
define_alias("poisson_log_glm", "poisson_log", _add_linear_predictor)
define_alias("neg_binomial_2_log_glm", "neg_binomial_2_log", _add_linear_predictor)
define_alias("categorical_logit_glm", "categorical_logit", _add_linear_predictor)
define_alias("binomial_logit_glm", "binomial_logit", lambda t, x, a, b: (t, a + x @ b))
define_alias("ordered_logistic_glm", "ordered_logistic", lambda x, b, c: (x @ b, c))
