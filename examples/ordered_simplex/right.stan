data {
  int K;
  array[K] int counts;
}
parameters {
  positive_ordered[K - 1] log_ratios;  // of each later share to the first
}
transformed parameters {
  vector[K] shares = softmax(append_row(0, log_ratios));
}
model {
  shares ~ dirichlet(rep_vector(2, K));
  target += sum(log(shares));  // the Jacobian of log_ratios to shares
  counts ~ multinomial(shares);
}
