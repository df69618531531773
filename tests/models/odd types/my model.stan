// Every awkward type at once. The data say nothing, so the posterior is the prior.
data {
  int N;
  array[N] real one;
  array[0] real none;
  simplex[3] shares;
  int<lower=0> count;
}
parameters {
  array[2] matrix[2, 3] M;
  corr_matrix[2] Omega;
  tuple(real, vector[2]) pair;
  complex z;
  real<offset=1e6, multiplier=0.01> big;
  vector[N] single;
  vector[0] empty;
}
transformed parameters {
  real twice = 2 * pair.1;
}
model {
#include parts/prior.stan
}
generated quantities {
  vector[2] log_lik = -square(pair.2);
  real noise = normal_rng(0, 1);
}
