// Robust reduced-rank regression (Files, Strelioff and Bonnevie 2019), in the authors'
// parameterisation. It is the reference for rrr.stan, which is far faster.
// It needs the initial values of config/rrr_inits.py.
data {
  int<lower=1> n; // observations
  int<lower=1> p; // predictors
  int<lower=1> c; // outcomes
  int<lower=1, upper=min(p, c)> k; // rank
  matrix[n, p] X;
  matrix[n, c] Y;
}
parameters {
  vector<lower=0>[p] lambda;
  cholesky_factor_cov[p, k] L; // lower trapezoidal, with a positive diagonal
  matrix[k, c] Ahat;
  real<lower=0> nu;
  real<lower=0> sigma;
}
model {
  lambda ~ std_normal();
  // The distribution of L when B = L Q has standard normal entries (Leung and Drton 2016).
  for (i in 1:k) {
    L[i:p, i] ~ std_normal();
    target += (k - i) * log(L[i, i]);
  }
  to_vector(Ahat) ~ std_normal();
  nu ~ gamma(2, 0.1);
  sigma ~ std_normal();
  to_vector(Y) ~ student_t(nu, to_vector(diag_post_multiply(X, lambda) * L * Ahat), sigma);
}
