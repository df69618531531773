// A normal mean and a simplex, with data that switch on one failure each.
data {
  int N;
  matrix[N, 3] y;
  array[3] int<lower=0> counts;
  int index;
  real scale;
  int is_improper;
}
transformed data {
  if (N > 100) {
    reject("N is too large: ", N);
  }
}
parameters {
  real mu;
  simplex[is_improper ? 1 : 3] p;
}
transformed parameters {
  real twice = 2 * mu;
}
model {
  if (!is_improper) {
    mu ~ normal(0, scale);
    y[ : , index] ~ normal(mu, 1);
    counts ~ multinomial(p);
  }
}
