// A correlated intercept and slope for each subject, with the names and the
// layout that brms uses for `Y ~ x + (1 + x | subject)`. The data are simulated. Run it with:
//   flatrank run model.stan --data data.json
data {
  int<lower=1> N;
  vector[N] Y;
  int<lower=2> K;  // columns of X, of which the first is the intercept's
  matrix[N, K] X;
  int<lower=1> N_1;  // subjects
  int<lower=2> M_1;  // effects for each subject
  array[N] int<lower=1, upper=N_1> J_1;  // the subject of each row
  vector[N] Z_1_1;
  vector[N] Z_1_2;
  int<lower=1> NC_1;  // correlations between effects
  int prior_only;
}
transformed data {
  vector[K - 1] means_X;
  matrix[N, K - 1] Xc;
  for (k in 1:(K - 1)) {
    means_X[k] = mean(col(X, k + 1));
    Xc[:, k] = col(X, k + 1) - means_X[k];
  }
}
parameters {
  vector[K - 1] b;
  real Intercept;  // at the predictors' means
  real<lower=0> sigma;
  vector<lower=0>[M_1] sd_1;
  matrix[M_1, N_1] z_1;
  cholesky_factor_corr[M_1] L_1;
}
transformed parameters {
  matrix[N_1, M_1] r_1 = (diag_pre_multiply(sd_1, L_1) * z_1)';
  real lprior = normal_lpdf(b | 0, 1);
  lprior += student_t_lpdf(Intercept | 3, 0, 2.5);
  lprior += lognormal_lpdf(sigma | 0, 0.3);
  lprior += normal_lpdf(sd_1 | 0, 0.5) - M_1 * normal_lccdf(0 | 0, 0.5);
  lprior += lkj_corr_cholesky_lpdf(L_1 | 2);
}
model {
  if (!prior_only) {
    vector[N] mu = Intercept + r_1[J_1, 1] .* Z_1_1 + r_1[J_1, 2] .* Z_1_2;
    target += normal_id_glm_lpdf(Y | Xc, mu, b, sigma);
  }
  target += lprior;
  target += std_normal_lpdf(to_vector(z_1));
}
generated quantities {
  real b_Intercept = Intercept - means_X' * b;
  corr_matrix[M_1] Cor_1 = multiply_lower_tri_self_transpose(L_1);
  vector<lower=-1, upper=1>[NC_1] cor_1;
  {
    int index = 1;
    for (k in 2:M_1) {
      for (j in 1:(k - 1)) {
        cor_1[index] = Cor_1[j, k];
        index += 1;
      }
    }
  }
}
