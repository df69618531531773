"""Stan's functions on numpy values. Vectors and row vectors are both one-dimensional arrays.

FUNCTIONS maps each Stan name to its result type's rule (see `derivation.value_types`) and its
implementation. In the lambdas, the letters are the arguments in Stan's order.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from flatrank.derivation.runtime.exceptions import DensityError, RejectionError
from flatrank.derivation.runtime.symbolic import LogMixture

MAX_ODE_STEP_COUNT = 20_000


class Function(NamedTuple):
    result_rule: str
    implementation: Callable[..., Any]
    propagates_nan: bool  # each result that depends on a NaN argument is NaN


FUNCTIONS: dict[str, Function] = {}


def _define_functions(result_rule: str, propagates_nan: bool, **implementations: Any) -> None:
    for name, implementation in implementations.items():
        FUNCTIONS[name] = Function(result_rule, implementation, propagates_nan)


def cholesky_decompose(matrix: Any) -> Any:
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError as error:
        raise RejectionError("a matrix is not positive definite") from error


def _log_sum_exp(*arguments: Any) -> Any:
    terms = np.ravel(arguments[0]) if len(arguments) == 1 else arguments
    if any(isinstance(term, LogMixture) for term in terms):
        mixtures = [term for term in terms if term != -math.inf]
        if not all(isinstance(term, LogMixture) for term in mixtures):
            raise TypeError("a mixture component does not depend on the variate")
        return LogMixture([pair for mixture in mixtures for pair in mixture.components])
    if len(arguments) == 2:
        return np.logaddexp(*arguments)
    return np.logaddexp.reduce(np.asarray(terms, float))


def _log_mix(weight: Any, *terms: Any) -> Any:
    if not np.all((weight >= 0) & (weight <= 1)):
        raise RejectionError("a weight of log_mix is outside [0, 1]")
    if len(terms) == 2:
        return _log_sum_exp(np.log(weight) + terms[0], np.log1p(-weight) + terms[1])
    if terms[0].ndim == 2:
        return sum(_log_mix(weight, row) for row in terms[0])
    return _log_sum_exp(np.log(weight) + terms[0])


def _log1m_exp(x: Any) -> Any:
    return np.where(x > -math.log(2), np.log(-np.expm1(x)), np.log1p(-np.exp(x)))[()]


def _divide_integers(numerator: Any, denominator: Any) -> Any:
    return (numerator - np.fmod(numerator, denominator)) // denominator


def _compute_extremum(function: np.ufunc, empty_result: float, *arguments: Any) -> Any:
    if len(arguments) == 2:
        return function(*arguments)
    return function.reduce(arguments[0], axis=None) if arguments[0].size else empty_result


def _compute_scaled_distances(arguments: tuple[Any, ...]) -> tuple[Any, Any]:
    """Return the variance and the distances in length scales, for a `gp_*_cov` call."""
    *inputs, magnitude, length_scale = arguments
    first, second = (x.reshape(len(x), -1) / length_scale for x in (inputs[0], inputs[-1]))
    return magnitude**2, np.linalg.norm(first[:, None] - second, axis=-1)


def _create_kernel(correlation: Callable[[Any], Any]) -> Callable[..., Any]:
    def compute_covariance(*arguments: Any) -> Any:
        variance, distances = _compute_scaled_distances(arguments)
        return variance * correlation(distances)

    return compute_covariance


def _solve_ode(derivative: Any, state: Any, start: Any, times: Any, *arguments: Any) -> Any:
    """Integrate to a tolerance far below Stan's default of 1e-6."""
    from scipy.integrate import odeint

    if not (times[0] > start and np.all(np.diff(times) >= 0)):
        raise RejectionError("the times of an ODE are not sorted and after the initial time")
    solution, report = odeint(
        derivative,
        state,
        np.append(start, times),
        arguments,
        rtol=1e-9,
        atol=1e-12,
        mxstep=MAX_ODE_STEP_COUNT,
        tfirst=True,
        full_output=True,
    )
    if report["message"] != "Integration successful.":
        raise DensityError(f"the ODE solver failed: {report['message']}")
    return solution[1:]


def _to_matrix(x: Any, *sizes: int) -> Any:
    if not sizes:
        return np.asarray(x, float)
    order = "C" if sizes[2:] == (0,) else "F"
    return np.asarray(x, float).ravel("F").reshape(sizes[:2], order=order)  # type: ignore[call-overload]


_define_functions(
    "elementwise",
    True,
    **{name: getattr(np, name) for name in "exp exp2 expm1 log log2 log10 log1p sqrt cbrt".split()},  # noqa: SIM905
    **{name: getattr(np, name) for name in "sin cos tan sinh cosh tanh floor ceil trunc".split()},  # noqa: SIM905
    asin=np.arcsin,
    acos=np.arccos,
    atan=np.arctan,
    atan2=np.arctan2,
    asinh=np.arcsinh,
    acosh=np.arccosh,
    atanh=np.arctanh,
    hypot=np.hypot,
    fabs=np.fabs,
    fmod=np.fmod,
    round=lambda x: np.trunc(x + np.copysign(0.5, x)),
    pow=np.float_power,
    square=lambda x: np.square(x, dtype=float),
    inv=lambda x: np.divide(1, x),
    inv_sqrt=lambda x: 1 / np.sqrt(x),
    inv_square=lambda x: 1 / np.square(x, dtype=float),
    fma=lambda x, y, z: x * y + z,
    logit=special.logit,
    inv_logit=special.expit,
    log_inv_logit=special.log_expit,
    log1m_inv_logit=lambda x: special.log_expit(-x),
    inv_cloglog=lambda x: -np.expm1(-np.exp(x)),
    log1m=lambda x: np.log1p(-x),
    log1p_exp=lambda x: np.logaddexp(0, x),
    log1m_exp=_log1m_exp,
    log_diff_exp=lambda x, y: x + _log1m_exp(y - x),
    log_inv_logit_diff=lambda x, y: (
        special.log_expit(x) + special.log_expit(-y) + _log1m_exp(y - x)
    ),
    lmultiply=special.xlogy,
    Phi=special.ndtr,
    Phi_approx=lambda x: special.expit(0.07056 * x**3 + 1.5976 * x),
    inv_Phi=special.ndtri,
    erf=special.erf,
    erfc=special.erfc,
    tgamma=special.gamma,
    lgamma=special.gammaln,
    digamma=special.digamma,
    lbeta=special.betaln,
    lchoose=lambda n, k: -np.log1p(n) - special.betaln(n - k + 1, k + 1),
)
_define_functions(
    "elementwise", False, fmin=np.fmin, fmax=np.fmax, step=lambda x: np.float64(not x < 0)
)
_define_functions(
    "first",
    True,
    abs=np.abs,
    cumulative_sum=np.cumsum,
    reverse=lambda x: x[::-1],
    head=lambda x, n: x[:n],
    tail=lambda x, n: x[len(x) - n :],
    segment=lambda x, i, n: x[i - 1 : i - 1 + n],
    softmax=special.softmax,
    log_softmax=special.log_softmax,
)
_define_functions("first", False, sort_asc=np.sort, sort_desc=lambda x: np.sort(x)[::-1])
_define_functions("promoted", True, append_array=lambda x, y: np.concatenate([x, y]))
_define_functions(
    "reduction",
    True,
    sum=np.sum,
    prod=np.prod,
    min=lambda *x: _compute_extremum(np.minimum, math.inf, *x),
    max=lambda *x: _compute_extremum(np.maximum, -math.inf, *x),
)
_define_functions("log_sum_exp", True, log_sum_exp=_log_sum_exp)
_define_functions(
    "real",
    True,
    mean=np.mean,
    sd=lambda x: np.std(x, ddof=int(x.size > 1)),
    variance=lambda x: np.var(x, ddof=int(x.size > 1)),
    dot_product=np.dot,
    dot_self=lambda x: x @ x,
    norm2=np.linalg.norm,
    distance=lambda x, y: np.linalg.norm(x - y),
    squared_distance=lambda x, y: np.sum(np.square(x - y)),
    trace=np.trace,
    pi=lambda: math.pi,
    e=lambda: math.e,
    sqrt2=lambda: math.sqrt(2),
    positive_infinity=lambda: math.inf,
    negative_infinity=lambda: -math.inf,
    not_a_number=lambda: math.nan,
    machine_precision=lambda: np.finfo(float).eps,
)
_define_functions(
    "real",
    False,
    log_mix=_log_mix,
    determinant=np.linalg.det,
    log_determinant=lambda x: np.linalg.slogdet(x)[1],
)
_define_functions(
    "int",
    False,
    size=lambda x: len(x) if np.ndim(x) else 1,
    num_elements=np.size,
    rows=len,
    cols=lambda x: x.shape[-1],
    choose=math.comb,
    to_int=int,
    int_step=lambda x: int(x > 0),
    is_inf=lambda x: int(np.isinf(x)),
    is_nan=lambda x: int(np.isnan(x)),
    divide_integers=_divide_integers,
)
_define_functions(
    "int_array",
    False,
    dims=lambda x: np.array(np.shape(x)),
    sort_indices_asc=lambda x: np.argsort(x, kind="stable") + 1,
)
_define_functions(
    "vector",
    True,
    rep_vector=lambda x, n: np.full(n, x, float),
    zeros_vector=np.zeros,
    ones_vector=np.ones,
    linspaced_vector=lambda n, a, b: np.linspace(b, a, n)[::-1],
    to_vector=lambda x: np.asarray(x, float).ravel("F"),
    col=lambda x, j: x[:, j - 1],
    sub_col=lambda x, i, j, n: x[i - 1 : i - 1 + n, j - 1],
    diagonal=np.diag,
    rows_dot_product=lambda x, y: np.sum(x * y, axis=1),
    rows_dot_self=lambda x: np.sum(x * x, axis=1),
)
_define_functions(
    "row_vector",
    True,
    rep_row_vector=lambda x, n: np.full(n, x, float),
    zeros_row_vector=np.zeros,
    ones_row_vector=np.ones,
    to_row_vector=lambda x: np.asarray(x, float).ravel("F"),
    row=lambda x, i: x[i - 1],
    sub_row=lambda x, i, j, n: x[i - 1, j - 1 : j - 1 + n],
    columns_dot_product=lambda x, y: np.sum(x * y, axis=0),
    columns_dot_self=lambda x: np.sum(x * x, axis=0),
)
_define_functions(
    "matrix",
    True,
    rep_matrix=lambda x, m, n: np.tile(x * 1.0, (m, n)),
    to_matrix=_to_matrix,
    identity_matrix=np.eye,
    diag_matrix=np.diag,
    add_diag=lambda x, d: x + np.eye(*x.shape) * d,
    block=lambda x, i, j, m, n: x[i - 1 : i - 1 + m, j - 1 : j - 1 + n],
    diag_pre_multiply=lambda d, x: d[:, None] * x,
    diag_post_multiply=lambda x, d: x * d,
    quad_form_diag=lambda x, d: d[:, None] * x * d,
    crossprod=lambda x: x.T @ x,
    tcrossprod=lambda x: x @ x.T,
    multiply_lower_tri_self_transpose=lambda x: np.tril(x) @ np.tril(x).T,
)
_define_functions(
    "matrix",
    False,
    cholesky_decompose=cholesky_decompose,
    inverse=np.linalg.inv,
    inverse_spd=np.linalg.inv,
    gp_exp_quad_cov=_create_kernel(lambda d: np.exp(-0.5 * d * d)),
    gp_exponential_cov=_create_kernel(lambda d: np.exp(-d)),
    gp_matern32_cov=_create_kernel(lambda d: (1 + 3**0.5 * d) * np.exp(-(3**0.5) * d)),
    gp_matern52_cov=_create_kernel(
        lambda d: (1 + 5**0.5 * d + 5 * d * d / 3) * np.exp(-(5**0.5) * d)
    ),
)
_define_functions("quad_form", True, quad_form=lambda x, y: y.T @ x @ y)
_define_functions("append_row", True, append_row=lambda x, y: np.r_[x, y] * 1.0)
_define_functions("append_col", True, append_col=lambda x, y: np.hstack([x, y], dtype=float))
_define_functions("rep_array", True, rep_array=lambda x, *n: np.full((*n, *np.shape(x)), x))
_define_functions("to_array_1d", True, to_array_1d=np.ravel)
_define_functions(
    "ode", False, **dict.fromkeys(["ode_rk45", "ode_bdf", "ode_adams", "ode_ckrk"], _solve_ode)
)
_define_functions(
    "ode",
    False,
    **dict.fromkeys(
        ["integrate_ode_rk45", "integrate_ode_bdf", "integrate_ode_adams"],
        lambda *arguments: _solve_ode(*arguments[:7]),
    ),
)
