"""Translated expressions, statements and densities, against Stan's own values through stanli."""

import numpy as np
import pytest
import stanli

from flatrank.derivation.runtime import FAMILIES, FUNCTIONS

# Each overload weights its elements differently, so that a checksum depends on type and order.
TEMPLATE = """
functions {{
  real checksum(real x) {{ return x; }}
  real checksum(vector x) {{ real s = 0; for (i in 1:rows(x)) s += x[i] * sqrt(i + 1); return s; }}
  real checksum(row_vector x) {{ return 2 * checksum(x'); }}
  real checksum(array[] real x) {{ return 3 * checksum(to_vector(x)); }}
  real checksum(matrix x) {{ return rows(x) + checksum(to_vector(x)); }}
  vector decay(real t, vector state, real rate) {{ return -rate * state; }}
}}
data {{
  real a, b, p; int n, k; array[3] int indices; array[3] real x;
  vector[3] u, w; row_vector[3] r; matrix[3, 3] S; matrix[3, 2] X; array[2] matrix[3, 2] A;
  vector[{count}] y;
}}
transformed data {{ vector[{count}] results; {statements} }}
parameters {{ vector[{count}] weights; }}
model {{ {model} }}
"""
DATA = {
    "a": 1.7,
    "b": 0.6,
    "p": 0.3,
    "n": 7,
    "k": 2,
    "indices": [3, 1, 2],
    "x": [0.4, 2.5, 1.1],
    "u": [0.5, -1.5, 2.0],
    "w": [0.2, 0.5, 0.3],
    "r": [1.0, 3.0, -2.0],
    "S": [[2, 0.5, 0.1], [0.5, 1.5, -0.3], [0.1, -0.3, 1]],
    "X": [[1, 2], [-0.5, 0.3], [0.7, -1.1]],
    "A": np.arange(12.0).reshape(2, 3, 2).tolist(),
}
OPERATORS = r"""
n / k; -n / k; -n %/% k; -n % k; n / 2.0; k ^ -1; -a ^ 2; a - (b - p); a / (b * p); u .^ 2
(a > b) + (n > k); !n; n && k; 0 || k; !(a < b) == 1; k == 2 ? u : w; a < b ? 1 : b < p ? 2 : 3
u * r; r * u; S * u; r * S; S * X; u' * w; u .* w; u ./ w; a * X / b; S \ u; r / S; X'; -u + 1
[1, 2] / 4; [r, u']; {1, a}; [u', w']'; transpose(u); u[indices]; u[2:]; u[:k]; u[3:2]; u[k + 1]
X[k]; X[, k]; X[2:3, 1]; S[indices, indices]; S[indices, 2]; S[k, indices]; S[indices, 2:]
A[2, 3]; A[1][2][1]; A[2, :, 1]; A[:, 1, 2]; A[2, indices, {2, 1}]; A[1, :, {2, 1}]; u[indices[k]]
"""
FUNCTION_CALLS = """
round(2.5); round(-a); abs(-n) / k; fmod(-a, b); atan2(a, b); hypot(a, b); pow(a, b); fma(a, b, p)
log_diff_exp(a, b); log_inv_logit_diff(a, b); lmultiply(a, b); lbeta(a, b); lchoose(n, k)
log1m_exp(-p); log1m_exp(-a); acosh(a); fmin(a, b); fmax(a, b); step(0); step(-a); int_step(0)
cumulative_sum(r); reverse(u); head(u, k); tail(r, k); segment(x, 2, 2); softmax(u); log_softmax(u)
sort_asc(u); sort_desc(x); sort_indices_asc(u); append_array(x, x); sum(indices) / 4; prod(u)
min(u); max(X); min(n, k); max(indices) / k; log_sum_exp(u); log_sum_exp(a, b); log_mix(p, a, b)
log_mix(w, u); mean(X); sd(u); variance(x); dot_product(u, r); dot_self(u); norm2(u); trace(S)
distance(u, w); squared_distance(u, w); pi(); e(); sqrt2(); determinant(S); log_determinant(S)
size(X); size(A); size(r); num_elements(A); rows(r); cols(r); cols(u); rows(X); cols(X); dims(A)
dims(r); choose(n, k); to_int(a); is_inf(negative_infinity()); is_inf(positive_infinity())
is_nan(not_a_number()); machine_precision() * 1e16; rep_vector(n, k) / 2; rep_row_vector(a, k)
zeros_vector(k); ones_vector(k); zeros_row_vector(k); ones_row_vector(k); linspaced_vector(n, b, a)
to_vector(X); to_row_vector(X); to_array_1d(X); col(X, k); row(X, k); sub_col(S, 2, 1, 2)
sub_row(S, 1, 2, 2); block(S, 2, 1, 2, 3); diagonal(S); diag_matrix(u); identity_matrix(k)
rows_dot_product(X, X); rows_dot_self(X); columns_dot_product(X, X); columns_dot_self(X)
rep_matrix(a, 2, 3); rep_matrix(u, k); rep_matrix(r, k); rep_array(a, k); rep_array(u, k)[2]
to_matrix(r); to_matrix(u); to_matrix(X, 2, 3); add_diag(S, a); add_diag(S, u); crossprod(X)
tcrossprod(X); diag_pre_multiply(u, X); diag_post_multiply(S, r); quad_form_diag(S, u)
quad_form(S, u); quad_form(S, X); multiply_lower_tri_self_transpose(S); cholesky_decompose(S)
inverse(S); inverse_spd(S); gp_exp_quad_cov(x, a, b); gp_exp_quad_cov({u, w}, a, b)
gp_exponential_cov(x, a, b); gp_matern32_cov(x, a, b); gp_matern52_cov(x, a, b)
append_row(u, w); append_row(a, u); append_row(r, S); append_row(r, r); append_col(r, a)
append_col(u, X); append_col(u, w); append_col(r, r); ode_rk45(decay, u, 0, {b, a}, p)[2]
"""
UNARY_FUNCTIONS = """exp exp2 expm1 log log2 log10 log1p sqrt cbrt sin cos tan sinh cosh tanh floor
ceil trunc asin acos atan asinh atanh square inv inv_sqrt inv_square logit inv_logit log_inv_logit
log1m_inv_logit inv_cloglog log1m log1p_exp Phi Phi_approx inv_Phi erf erfc tgamma lgamma digamma"""
DENSITIES = """
normal_lpdf(u | w, a); std_normal_lpdf(u); student_t_lpdf(u | a, p, b); cauchy_lpdf(u | a, b)
double_exponential_lpdf(u | a, b); logistic_lpdf(u | a, b); gumbel_lpdf(u | a, b)
skew_normal_lpdf(u | p, a, b); exp_mod_normal_lpdf(u | p, a, b); uniform_lpdf(b | p, a)
von_mises_lpdf(u | a, b); lognormal_lpdf(w | a, b); gamma_lpdf(w | a, b); inv_gamma_lpdf(w | a, b)
weibull_lpdf(w | a, b); frechet_lpdf(w | a, b); loglogistic_lpdf(w | a, b); pareto_lpdf(x | p, a)
pareto_type_2_lpdf(x | p, a, b); beta_lpdf(w | a, b); beta_proportion_lpdf(w | p, a)
exponential_lpdf(w | a); chi_square_lpdf(w | a); inv_chi_square_lpdf(w | a); rayleigh_lpdf(w | a)
scaled_inv_chi_square_lpdf(w | a, b); binomial_lpmf(k | n, p); binomial_logit_lpmf(k | n, a)
beta_binomial_lpmf(k | n, a, b); bernoulli_lpmf(1 | p); bernoulli_logit_lpmf(0 | a)
poisson_lpmf(k | a); poisson_log_lpmf(k | a); neg_binomial_lpmf(k | a, b)
neg_binomial_2_lpmf(k | a, b); neg_binomial_2_log_lpmf(k | a, b); categorical_lpmf(k | w)
categorical_logit_lpmf(indices | u); ordered_logistic_lpmf(k | a, sort_asc(u))
ordered_probit_lpmf(indices | w, sort_asc(u)); normal_id_glm_lpdf(w | S, a, u, b)
bernoulli_logit_glm_lpmf({0, 1, 1} | S, a, u); poisson_log_glm_lpmf(indices | S, w, u)
neg_binomial_2_log_glm_lpmf(indices | S, a, u, b); categorical_logit_glm_lpmf(indices | S, u, S)
binomial_logit_glm_lpmf(indices | {4, 5, 6}, S, a, u); dirichlet_lpdf(w | exp(u))
ordered_logistic_glm_lpmf(indices | S, w, sort_asc(u)); multi_normal_lpdf({u, w} | w, S)
multi_normal_cholesky_lpdf(u | w, cholesky_decompose(S)); multi_normal_prec_lpdf(u | w, S)
multi_student_t_lpdf(u | a, w, S); multi_student_t_cholesky_lpdf(u | a, w, cholesky_decompose(S))
normal_lcdf(u | a, b); gamma_lccdf(w | a, b); poisson_lccdf(k | a); normal_cdf(u | a, b)
"""
STATEMENTS = [
    "vector[3] c = u; vector[3] d = c; d[1] = 9; c[2] = 8; results[{}] = checksum(c + 2 * d + u);",
    "array[3] real c = indices; c[1] = b; results[{}] = checksum(c);",
    "real c = 1; int d = n; d /= 2; c /= 2; results[{}] = c + d;",
    "array[2] vector[3] c = {{u, w}}; c[2][1] = a; c[1, 2:] *= b; results[{}] = c[2]' * c[1];",
    "matrix[3, 3] c = S; c *= S; c[indices, {{2, 1}}] = X; results[{}] = checksum(c);",
    "real c = 0; for (v in A[1, :, 2]) c = c / 2 + v; results[{}] = c;",
    "real c = 0; for (v in x) {{ if (v < 1) continue; c += v; if (k) break; }} results[{}] = c;",
    "int lambda = 0; while (1) {{ lambda += 2; if (lambda > n) break; }} results[{}] = lambda;",
]
# stanli lacks these functions in transformed data, so it evaluates their definitions.
DEFINITIONS = {
    "int_step(0)": "0",
    "log_mix(p, a, b)": "log(p * exp(a) + (1 - p) * exp(b))",
    "log_mix(w, u)": "log(w' * exp(u))",
    "norm2(u)": "sqrt(u' * u)",
    "trace(S)": "sum(diagonal(S))",
    "distance(u, w)": "sqrt(dot_self(u - w))",
    "determinant(S)": "exp(log_determinant(S))",
    "to_int(a)": "floor(a)",
    "sub_row(S, 1, 2, 2)": "S[1, 2:3]",
}


def split_expressions(text):
    return [item.strip() for line in text.strip().splitlines() for item in line.split(";")]


CASES = {
    "operators": split_expressions(OPERATORS),
    "functions": split_expressions(FUNCTION_CALLS),
    "unary functions": [f"{name}(w)" for name in UNARY_FUNCTIONS.split()],
    "densities": split_expressions(DENSITIES),
    "statements": STATEMENTS,
}


@pytest.mark.parametrize("kind", CASES)
def test_values_match_stan(derive_from_source, kind):
    cases = CASES[kind]
    data = DATA | {"y": [0] * len(cases)}

    def create_source(items, model):
        statements = "\n".join(
            f"{{ {x.format(index)} }}" if x in STATEMENTS else f"results[{index}] = checksum({x});"
            for index, x in enumerate(items, start=1)
        )
        return TEMPLATE.format(count=len(cases), statements=statements, model=model)

    reference_cases = [DEFINITIONS.get(case, case) for case in cases]
    reference = create_source(reference_cases, "target += weights' * results;")
    expected = stanli.Model(stan_code=reference, data=data).log_prob_grad(np.zeros(len(cases)))[1]
    source = create_source(cases, "y ~ normal(results + weights, 1e-300);")
    derived = derive_from_source(source, data)
    assert "TODO" not in derived.source
    truth = {"weights": np.zeros(len(cases))}
    actual = derived.load_module().observe(np.random.default_rng(1), truth, data)["y"]
    tolerance = np.array([1e-5 if "ode_" in case else 1e-11 for case in cases])
    is_close = np.isclose(actual, expected, rtol=tolerance, atol=1e-12)
    assert [case for case, matches in zip(cases, is_close, strict=True) if not matches] == []


def test_cases_cover_the_runtime():
    text = " ".join(" ".join(cases) for cases in CASES.values())
    functions = {name for name in FUNCTIONS if f"{name}(" not in text and "ode_" not in name}
    assert functions == {"divide_integers", "fabs"}  # an operator, and a name that Stan removed
    families = {name for name in FAMILIES if f"{name}_lp" not in text}
    assert families == {  # test_exactness.py covers these by the score identity
        *("multinomial", "multinomial_logit", "lkj_corr", "lkj_corr_cholesky"),
        *("wishart", "inv_wishart"),
    }
