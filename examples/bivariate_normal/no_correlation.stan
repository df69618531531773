data {
  int N;
  cov_matrix[2] Sigma;
  array[N] vector[2] y;
}
parameters {
  vector[2] mu;
}
model {
  matrix[2, 2] variances = diag_matrix(diagonal(Sigma));  // wrong: drops the covariance
  mu ~ multi_normal([0, 0], variances);
  y ~ multi_normal(mu, variances);
}
