data {
  int N;
  vector[N] y;
}
parameters {
  vector[2] mu;  // wrong: nothing says which component is the first
  real<lower=0, upper=1> weight;
}
model {
  mean(mu) ~ normal(0, 2);
  abs(mu[2] - mu[1]) ~ gamma(8, 2);
  weight ~ beta(4, 4);
  for (i in 1 : N) {
    real first = normal_lpdf(y[i] | mu[1], 1);
    real second = normal_lpdf(y[i] | mu[2], 1);
    target += log_mix(weight, first, second);
  }
}
