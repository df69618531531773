data {
  int N, K;
  matrix[N, K] x;
  vector[N] y;
}
parameters {
  real alpha;
  vector[K] beta;
  real<lower=0> sigma;
}
model {
  vector[N] mu = rep_vector(alpha, N);
  for (i in 1 : N) {
    for (j in 1 : K) {
      mu[i] += beta[j] * x[i, j];
    }
  }
  alpha ~ normal(0, 1);
  // wrong: beta has no prior
  sigma ~ lognormal(0, 0.5);
  y ~ normal(mu, sigma);
}
