"""The score identity: at an exact draw, the mean gradient of Stan's log density is zero."""

import numpy as np
import pytest
import stanli

MAX_Z_SCORE = 4.5

PRIORS = """
data { int K; real y; }
parameters {
  real mu;
  real<lower=0> tau;
  vector<lower=0>[K] scales;
  real<lower=-1, upper=2> truncated, implicit;
  real<upper=mu> below;
  real<lower=0> normalised;
  real<lower=0, upper=tau> bounded;
  vector[K] walk;
  vector<lower=0, upper=1>[2] partial;
  ordered[K] sorted;
  positive_ordered[2] distinct;
  array[2] simplex[K] shares;
  simplex[K] uniform_shares;
  sum_to_zero_vector[K] contrasts;
  cholesky_factor_corr[K] L;
  corr_matrix[K] Omega, uniform_Omega;
  cov_matrix[2] W, inverse_W;
  array[2] vector[K] effects;
  vector[K] heavy;
  matrix[2, K] z;
  real mixed;
}
transformed parameters {
  real lprior = 0;
  lprior += student_t_lpdf(scales | 5, 0, tau) - K * log(0.5);
  lprior += lkj_corr_cholesky_lpdf(L | 2);
}
model {
  matrix[2, 2] S = [[2, 0.8], [0.8, 1]];
  y ~ normal(0, 1);
  for (k in 2:K) walk[k] ~ normal(0.5 * walk[k - 1], 1);
  walk[1] ~ normal(mu, 1);
  mu ~ std_normal();
  tau ~ gamma(8, 8);
  truncated ~ logistic(1, 1);
  below ~ normal(mu, tau);
  target += normal_lpdf(normalised | mu, 2) - normal_lccdf(0 | mu, 2);
  bounded ~ uniform(0, tau);
  partial[2] ~ beta(2, 5);
  sorted ~ normal(mu, tau);
  distinct ~ normal([0, 1], 1);
  for (share in shares) share ~ dirichlet([1, 2, 4]');
  contrasts ~ normal(0, 2);
  Omega ~ lkj_corr(3);
  W ~ wishart(6, S);
  inverse_W ~ inv_wishart(8, S);
  effects ~ multi_normal_cholesky(walk, cholesky_decompose(Omega + diag_matrix(scales + 1)));
  heavy ~ multi_student_t(4, walk, add_diag(Omega, 1));
  to_vector(z) ~ normal(1, 2);
  target += log_mix(0.3, normal_lpdf(mixed | -1, 1), normal_lpdf(mixed | 2, tau));
  target += lprior;
}
"""

# Each is a declaration of outcomes, and statements with the parameters a, b and p.
LIKELIHOODS = {
    "autoregression": ("vector[N] y;", "for (t in 2:N) y[t] ~ normal(p * y[t - 1] + a, b);"),
    "vectorised recursion": (
        "vector[N] y;",
        """vector[N] s; s[1] = b;
        for (t in 2:N) s[t] = sqrt(b + p * square(y[t - 1] - a) + 0.1 * s[t - 1]);
        y ~ normal(a, s);""",
    ),
    "integer recursion": (
        "array[N] int y;",
        "y[1] ~ poisson(b); for (t in 2:N) y[t] ~ poisson(y[t - 1] > 1 ? b : 3 * p);",
    ),
    "two outcomes": (
        "vector[N] y; array[N] int z;",
        "for (n in 1:N) y[n] ~ normal([a, -a][z[n] + 1], b); z ~ bernoulli(p);",
    ),
    "transformed outcome": ("vector<lower=0>[N] y;", "log(y) / 2 - a ~ normal(p, b);"),
    "declared bound": ("vector<lower=-1>[N] y;", "y ~ normal(a, b);"),
    "truncation": ("array[N] int y;", "for (n in 1:N) y[n] ~ poisson(3 * b) T[2, 5];"),
    "explicit normaliser": (
        "array[N] int y;",
        "for (n in 1:N) target += poisson_lpmf(y[n] | b) - poisson_lccdf(1 | b);",
    ),
    "log likelihood vector": (
        "vector[N] y;",
        "vector[N] lp; for (n in 1:N) lp[n] = gumbel_lpdf(y[n] | a, b); target += sum(lp);",
    ),
    "mixture": (
        "vector[N] y;",
        """vector[2] log_weights = log([p, 1 - p]');
        for (n in 1:N) {
          vector[2] terms = log_weights;
          for (k in 1:2) { real mean_k = a + 2 * k; terms[k] += normal_lpdf(y[n] | mean_k, b); }
          target += log_sum_exp(terms);
        }""",
    ),
    "zero inflation": (
        "array[N] int y;",
        """for (n in 1:N) {
          if (y[n] == 0) target += log_sum_exp(log(p), log1m(p) + poisson_lpmf(0 | b));
          else target += log1m(p) + poisson_lpmf(y[n] | b);
        }""",
    ),
    "hurdle": (
        "array[N] int y;",
        """for (n in 1:N) {
          if (y[n] == 0) 1 ~ bernoulli(p);
          else { 0 ~ bernoulli(p); y[n] ~ poisson(b) T[1, ]; }
        }""",
    ),
    "user function": ("array[N] int y;", "for (n in 1:N) y[n] ~ adjacent([0, a, p - b]');"),
    "ordinal": ("array[N] int y;", "y ~ ordered_logistic(rep_vector(a, N), [-b, p]');"),
    "multinomial": ("array[N] int y;", "y ~ multinomial_logit([0, a, b, p]');"),
}
LIKELIHOOD_TEMPLATE = """
functions {{ real adjacent_lpmf(int y, vector eta) {{ return eta[y] - log_sum_exp(eta); }} }}
data {{ int N; {} }}
parameters {{ real a; real<lower=0> b; real<lower=0, upper=1> p; }}
model {{ a ~ normal(0, 1); b ~ gamma(10, 10); p ~ beta(4, 4); {} }}
"""


def convert_to_lists(values):
    return {name: np.asarray(value).tolist() for name, value in values.items()}


def compute_max_z_score(derived, source, data, draw_count, binds_outcomes=True):
    module, rng = derived.load_module(), np.random.default_rng(1)
    mir = stanli.stan_to_mir(source)
    gradients, model = [], None
    for _ in range(draw_count):
        truth, outcomes = module.draw(rng, data)
        if model is None or binds_outcomes:
            model = stanli.Model(mir=mir, data=data | convert_to_lists(outcomes))
        gradients.append(
            np.array(model.log_prob_grad(model.unconstrain(convert_to_lists(truth)))[1])
        )
    return max(abs(np.sum(gradients, axis=0)) / np.linalg.norm(gradients, axis=0))


def test_priors_satisfy_the_score_identity(derive_from_source):
    derived = derive_from_source(PRIORS, {"K": 3})
    assert derived.supports_prior_sbc
    assert compute_max_z_score(derived, PRIORS, {"K": 3}, 1500, binds_outcomes=False) < MAX_Z_SCORE


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_likelihoods_satisfy_the_score_identity(derive_from_source, name):
    source, data = LIKELIHOOD_TEMPLATE.format(*LIKELIHOODS[name]), {"N": 4, "y": [1, 2, 3, 4]}
    derived = derive_from_source(source, data)
    assert derived.supports_prior_sbc
    assert compute_max_z_score(derived, source, data, 300) < MAX_Z_SCORE


def test_score_identity_detects_another_program(derive_from_source):
    source, data = LIKELIHOOD_TEMPLATE.format(*LIKELIHOODS["hurdle"]), {"N": 4}
    derived = derive_from_source(LIKELIHOOD_TEMPLATE.format(*LIKELIHOODS["zero inflation"]), data)
    assert compute_max_z_score(derived, source, data, 300) > MAX_Z_SCORE
