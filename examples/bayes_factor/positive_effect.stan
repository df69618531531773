data {
  int<lower=1> N;
  vector[N] y;
}
parameters {
  real<lower=0> effect;
}
model {
  effect ~ normal(0, 0.5) T[0, ];
  y ~ normal(effect, 1);
}
