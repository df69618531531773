data {
  int<lower=1> N;
  vector[N] y;
}
parameters {
  real<lower=0> effect;
}
model {
  effect ~ normal(0, 0.5);  // the bug: over effect > 0, this density integrates to 1/2
  y ~ normal(effect, 1);
}
