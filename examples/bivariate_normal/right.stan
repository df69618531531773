data {
  int N;
  cov_matrix[2] Sigma;
  array[N] vector[2] y;
}
parameters {
  vector[2] mu;
}
model {
  mu ~ multi_normal([0, 0], Sigma);
  y ~ multi_normal(mu, Sigma);
}
