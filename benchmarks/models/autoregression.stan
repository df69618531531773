// A regression on K predictors and on the outcome's previous value.
data {
  int T, K;
  matrix[T, K] X;
  vector[T] y;
}
parameters {
  real intercept;
  vector[K] beta;
  real<lower=0, upper=1> phi;
  real<lower=0> sigma;
}
model {
  intercept ~ normal(0, 2);
  beta ~ normal(0, 0.5);
  phi ~ beta(2, 4);
  sigma ~ gamma(6, 4);
  vector[T] mu = intercept + X * beta;
  y[1] ~ normal(mu[1], sigma);
  for (t in 2 : T) {
    y[t] ~ normal(mu[t] + phi * y[t - 1], sigma);
  }
}
