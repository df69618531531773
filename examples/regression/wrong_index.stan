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
      mu[i] += beta[j] * x[j, j];  // wrong: j for i
    }
  }
  alpha ~ normal(0, 1);
  beta ~ normal(0, 1);
  sigma ~ lognormal(0, 0.5);
  y ~ normal(mu, sigma);
}
