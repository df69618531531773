data {
  int T;
  array[T] int y;
}
parameters {
  real<lower=0> early, late;
}
transformed parameters {
  vector[T] log_weight = rep_vector(0, T);
  for (s in 1 : T) {
    for (t in 1 : T) {
      log_weight[s] += poisson_lpmf(y[t] | t <= s ? early : late);
    }
  }
}
model {
  early ~ gamma(2, 0.5);
  late ~ gamma(2, 0.5);
  target += log_sum_exp(log_weight);
}
generated quantities {
  int change = categorical_logit_rng(log_weight);
}
