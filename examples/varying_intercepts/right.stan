data {
  int N, J;
  array[N] int<lower=1, upper=J> group;
  vector[N] x, y;
}
parameters {
  real mu, beta;
  real<lower=0> tau, sigma;
  vector[J] z;
}
transformed parameters {
  vector[J] alpha = mu + tau * z;
}
model {
  mu ~ normal(0, 2);
  beta ~ normal(0, 1);
  tau ~ normal(0, 1);
  sigma ~ lognormal(0, 0.5);
  z ~ std_normal();
  y ~ normal(alpha[group] + beta * x, sigma);
}
