data {
  int<lower=1> N;
  vector[N] y;
}
model {
  y ~ normal(0, 1);
}
