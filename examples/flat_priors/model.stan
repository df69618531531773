// A regression with no priors, so the study is posterior SBC around the data, which are simulated.
// Run it with:
//   flatrank run model.stan --data data.json
data {
  int<lower=1> N;
  vector[N] x;
  vector[N] y;
}
parameters {
  real alpha;
  real beta;
  real<lower=0> sigma;
}
model {
  y ~ normal(alpha + beta * x, sigma);
}
generated quantities {
  real mean_at_2 = alpha + 2 * beta;  // ranked, since it draws no random number
  array[N] real y_rep = normal_rng(alpha + beta * x, sigma);  // not ranked
}
