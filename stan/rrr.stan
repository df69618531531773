// Robust reduced-rank regression (Files, Strelioff and Bonnevie 2019):
//   Y = X diag(lambda) B A' + E, with B A' = L Ahat.
// This program samples the posterior of rrr_direct.stan in coordinates z that are approximately
// standard normal. A = V Q T, where V is a fixed rotation, Q has orthonormal columns and T is lower
// triangular. A pilot fit determines the coordinates; the posterior does not depend on it.
// docs/explanation/rrr-model.md derives the transform.
functions {
  // The relative term keeps the result positive definite when X is collinear and ridge is tiny.
  matrix add_ridge(matrix gram, real ridge) {
    return add_diag(gram, ridge + 1e-10 * diagonal(gram));
  }

  // Log density of log(x) on grid, for x ~ chi(degrees_of_freedom) and independent
  // estimates[i] ~ N(0, variance = (x * multipliers[i])^2 + noise_variances[i]).
  vector compute_scale_log_density(vector grid, int degrees_of_freedom, vector estimates,
                                   vector multipliers, vector noise_variances) {
    matrix[rows(grid), rows(estimates)] variances
      = exp(2 * grid) * square(multipliers)' + rep_matrix(noise_variances', rows(grid));
    return degrees_of_freedom * grid - 0.5 * (exp(2 * grid) + inv(variances) * square(estimates)
                                              + log(variances) * ones_vector(rows(estimates)));
  }

  // Coefficients w of the increasing spline w[1] + w[2] z + sum(w[7 + t] |z - t|^3, t = -4..4),
  // which maps a standard normal z to approximately log_density on an evenly spaced grid.
  // It is the cubic B-spline whose control points are the quantiles at z = -4..4.
  row_vector fit_quantile_spline(vector grid, vector log_density) {
    vector[rows(grid) + 1] scores
      = inv_Phi(1e-9 + (1 - 2e-9) * append_row(0, cumulative_sum(softmax(log_density))));
    row_vector[9] quantiles;
    for (t in -4:4) {
      int cell = rank(append_row(t, scores), 1);
      real fraction = (t - scores[cell]) / (scores[cell + 1] - scores[cell]);
      quantiles[5 + t] = grid[cell] + (fraction - 0.5) * (grid[2] - grid[1]);
    }
    row_vector[8] slopes = quantiles[2:9] - quantiles[1:8];
    row_vector[11] slope_changes = zeros_row_vector(11);
    slope_changes[3:9] = slopes[2:8] - slopes[1:7];
    return append_col(
      [quantiles[1] + quantiles[9] + 4 * (slopes[1] - slopes[8]), slopes[1] + slopes[8]] / 2,
      (slope_changes[1:9] - 2 * slope_changes[2:10] + slope_changes[3:11]) / 12);
  }

  // Student-t log likelihood of Y - X C, up to a constant. Logarithms dominate its cost, so it
  // takes one per 8 outcomes. A longer product could overflow.
  real compute_log_likelihood(data matrix X, data matrix Y, matrix C, real nu, real sigma) {
    real squared_scale = nu * square(sigma);
    real log_sum = 0;
    vector[rows(Y)] product;
    for (o in 1:cols(Y)) {
      vector[rows(Y)] term = squared_scale + square(Y[:, o] - X * C[:, o]);
      product = o % 8 == 1 ? term : product .* term;
      if (o % 8 == 0 || o == cols(Y)) log_sum += sum(log(product));
    }
    return rows(Y) * cols(Y) * (lgamma((nu + 1) / 2) - lgamma(nu / 2) + nu / 2 * log(squared_scale))
           - (nu + 1) / 2 * log_sum;
  }
}
data {
  int<lower=1> n; // observations
  int<lower=1> p; // predictors
  int<lower=1> c; // outcomes
  int<lower=1, upper=min(p, c)> k; // rank
  matrix[n, p] X;
  matrix[n, c] Y;
}
transformed data {
  if (is_nan(0 * (sum(X) + sum(Y)))) reject("X and Y must hold only finite numbers");

  // Pilot fit: ridge regression with Student-t noise, by iteratively reweighted least squares.
  matrix[p, c] pilot;
  real pilot_variance = 1;
  real pilot_nu = 4;
  matrix[n, c] residuals = Y;
  real residual_degrees_of_freedom = c * max(n - p, 0);
  vector[45] nu_grid = linspaced_vector(45, -2.8, 6); // log(nu)
  vector[45] nu_log_density;
  for (iteration in 1:18) {
    matrix[n, c] weights = (pilot_nu + 1) ./ (pilot_nu + square(residuals) / pilot_variance);
    for (o in 1:c) {
      matrix[n, p] weighted_X = diag_pre_multiply(sqrt(weights[:, o]), X);
      pilot[:, o] = mdivide_left_spd(add_ridge(crossprod(weighted_X), pilot_variance / k),
                                     ((weights[:, o] .* Y[:, o])' * X)');
    }
    residuals = Y - X * pilot;
    // The added pilot_variance keeps the estimate near 1 when n <= p makes the fit exact.
    pilot_variance = (sum(weights .* square(residuals)) / mean(weights) + pilot_variance)
                     / (residual_degrees_of_freedom + pilot_variance);
    if (iteration % 6 == 5) {
      real fraction = (residual_degrees_of_freedom + 1e-3) / (n * c);
      for (i in 1:45) {
        real nu = exp(nu_grid[i]);
        real scale = sqrt(fraction * pilot_variance) * (1 + 1 / pilot_nu) / (1 + 1 / nu);
        nu_log_density[i] = 2 * log(nu) - 0.1 * nu
                            + fraction * student_t_lpdf(to_vector(residuals) | nu, 0, scale);
      }
      pilot_nu = exp(dot_product(softmax(nu_log_density), nu_grid));
    }
  }
  // s = sigma * (1 + 1 / nu) is almost independent of nu in the posterior.
  real pilot_s = sqrt(pilot_variance) * (1 + 1 / pilot_nu);
  real log_s_sd = sqrt((1 + 3 / pilot_nu) / (2 * n * c));

  matrix[p, p] R = cholesky_decompose(add_ridge(crossprod(X), square(pilot_s) / k))';
  matrix[p, p] R_inverse = mdivide_left_tri_low(R', identity_matrix(p))';
  matrix[c, c] V = eigenvectors_sym(-crossprod(R * pilot)); // largest singular value first
  pilot = pilot * V;
  vector[p] pilot_variances = square(pilot_s) * rows_dot_self(R_inverse);
  // Noise alone adds about p + c to a squared singular value.
  row_vector[k] concentration = 2 + fmax(columns_dot_self(R * pilot[:, 1:k] / pilot_s) - p - c, 0);

  // Quantile splines of log(nu), log(diagonal(T)) and log(lambda), by fixed-point iteration.
  int spline_count = 1 + k + p;
  matrix[spline_count, 11] splines;
  splines[1] = fit_quantile_spline(nu_grid, nu_log_density);
  vector[208] grid = linspaced_vector(208, -19.875, 6);
  vector[208] log_density;
  vector[p] pilot_lambda;
  vector[k] pilot_T = rep_vector(sqrt(c), k);
  for (iteration in 1:3) {
    for (j in 1:p) {
      log_density = compute_scale_log_density(grid, 1, pilot[j, 1:k]', pilot_T,
                                              rep_vector(pilot_variances[j], k));
      pilot_lambda[j] = exp(dot_product(softmax(log_density), grid));
      if (iteration == 3) splines[1 + k + j] = fit_quantile_spline(grid, log_density);
    }
    // Prior precision plus data precision of an off-diagonal entry of T, given its row's diagonal.
    vector[208] precision = ones_vector(208);
    for (j in 1:p) precision += inv(exp(2 * grid) + pilot_variances[j] / square(pilot_lambda[j]));
    for (i in 1:k) {
      log_density = compute_scale_log_density(grid, c - i + 1, pilot[:, i], pilot_lambda,
                                              pilot_variances) - 0.5 * (i - 1) * log(precision);
      pilot_T[i] = exp(dot_product(softmax(log_density), grid));
      if (iteration == 3) splines[1 + i] = fit_quantile_spline(grid, log_density);
    }
  }
  matrix[spline_count, 9] knots = rep_matrix(linspaced_row_vector(9, -4, 4), spline_count);

  // lambda and T trade scale. lambda^2 follows sum_i signals[:, i] / (T[i, i]^2 + noise_floors),
  // which is 1 at the pilot, to a power between 1/2 (prior and data balance) and 1 (data dominate).
  vector[p] noise_floors = pilot_variances ./ square(pilot_lambda);
  matrix[p, k] signals = square(pilot[:, 1:k]) + rep_matrix(pilot_variances, k);
  for (j in 1:p) signals[j] /= signals[j] * inv(square(pilot_T) + noise_floors[j]);

  // Correlated predictors couple the rows of B: coupling[i] maps the independent part of each row's
  // deviation from the pilot to the conditional means of the rows above it.
  array[k] matrix[p, p] coupling;
  for (i in 1:k) {
    matrix[p, p] regression = add_diag(diag_pre_multiply(-inv(diagonal(R)), R), 1);
    vector[p] data_weights = inv(1 + square(pilot_s ./ (diagonal(R) .* pilot_lambda * pilot_T[i])));
    coupling[i] = regression / add_diag(diag_pre_multiply(-data_weights, regression), 1);
  }

  // z holds the spline inputs, s, the tilts of Q, and then T[i, 1:(i - 1)] and B[:, i] for each i.
  // An orthogonal Hartley transform mixes z, so that the errors of an adapted metric average out.
  int dimension = spline_count + 1 + k * (c - k + p) + choose(k, 2);
  vector[dimension] indices = linspaced_vector(dimension, 1, dimension);
  matrix[dimension, dimension] mixing
    = sqrt(2.0 / dimension) * sin(2 * pi() / dimension * indices * indices' + pi() / 4);
}
parameters {
  vector[dimension] z_mixed;
}
transformed parameters {
  real nu;
  real sigma;
  vector[p] lambda;
  matrix[p, k] B;
  matrix[c, k] A;
  real log_jacobian;
  {
    vector[dimension] z = mixing * z_mixed;
    matrix[spline_count, 9] distances = rep_matrix(z[1:spline_count], 9) - knots;
    matrix[spline_count, 9] terms = splines[:, 3:11] .* distances .* abs(distances);
    vector[spline_count] log_scales = splines[:, 1] + splines[:, 2] .* z[1:spline_count]
                                      + rows_dot_product(terms, distances);
    vector[k] log_T = log_scales[2:(k + 1)];
    matrix[k, k] T = diag_matrix(exp(log_T));
    vector[p] signal_ratio = zeros_vector(p);
    for (i in 1:k) signal_ratio += signals[:, i] ./ (square(T[i, i]) + noise_floors);
    vector[p] log_lambda = log_scales[(k + 2):spline_count] + 0.65 / 2 * log(signal_ratio);
    real s = pilot_s * exp(log_s_sd * z[spline_count + 1]);
    nu = exp(log_scales[1]);
    sigma = s * nu / (nu + 1);
    lambda = exp(log_lambda);
    log_jacobian = sum(log(splines[:, 2] + terms * rep_vector(3, 9)))
                   + log_scales[1] + log(sigma) + sum(log_lambda);

    // Axis i tilts towards the last c - k axes, with log(cosine) = -|z|^2 / (2 concentration[i]).
    // The same plane rotation applies to the earlier columns of Q.
    matrix[c, k] Q = rep_matrix(0, c, k);
    int index = spline_count + 2;
    for (i in 1:k) {
      Q[i, i] = 1;
      if (c > k) {
        vector[c - k] tilt = segment(z, index, c - k);
        index += c - k;
        real squared_norm = dot_self(tilt) + 1e-100; // avoids 0 / 0
        real log_cosine = squared_norm * (-0.5 / concentration[i]);
        real tilt_scale = sqrt(-expm1(2 * log_cosine) / squared_norm);
        log_jacobian += (k - i + 1) * log_cosine + (c - k - 2) * log(tilt_scale);
        tilt *= tilt_scale;
        Q[i, i] = exp(log_cosine);
        Q[(k + 1):c, i] = tilt;
        for (l in 1:(i - 1)) {
          Q[i, l] = -dot_product(tilt, Q[(k + 1):c, l]);
          Q[(k + 1):c, l] += Q[i, l] / (1 + Q[i, i]) * tilt;
        }
      }
    }

    // pilot * Q[:, i] estimates lambda .* (B * T[i]'). Given the earlier columns of B, this is a
    // Gaussian regression, so T[i] and B[:, i] are standardised by their conditional moments.
    vector[p] noise_variances = square(s) * inv_square(diagonal(R));
    for (i in 1:k) {
      vector[p] residual = pilot * Q[:, i];
      vector[p] slope = lambda * T[i, i];
      vector[p] variances = square(slope) + noise_variances;
      for (l in 1:(i - 1)) {
        vector[p] regressor = lambda .* B[:, l];
        vector[p] weighted = regressor ./ variances;
        real T_sd = inv_sqrt(1 + dot_product(weighted, regressor));
        T[i, l] = T_sd * (T_sd * dot_product(weighted, residual) + z[index]);
        index += 1;
        residual -= T[i, l] * regressor;
        log_jacobian += log(T_sd);
      }
      vector[p] gain = slope ./ variances;
      vector[p] B_sd = sqrt(noise_variances ./ variances);
      vector[p] uncoupled = gain .* residual + B_sd .* segment(z, index, p);
      index += p;
      B[:, i] = uncoupled + gain .* (coupling[i] * (slope .* uncoupled - residual));
      log_jacobian += sum(log(B_sd)) + (c - i + 1) * log_T[i];
    }
    A = V * Q * T;
  }
}
model {
  target += log_jacobian;
  lambda ~ std_normal();
  to_vector(B) ~ std_normal();
  to_vector(A) ~ std_normal();
  nu ~ gamma(2, 0.1);
  sigma ~ std_normal();
  // C is a variable because stanli evaluates an argument expression again at each use.
  matrix[p, c] C = (rep_matrix(lambda, k) .* B) * A';
  target += compute_log_likelihood(X, Y, C, nu, sigma);
}
generated quantities {
  matrix[p, k] L = rep_matrix(0, p, k);
  matrix[k, c] Ahat;
  {
    // B = L U' by Gram-Schmidt. A Cholesky factor of B B' would square the condition number.
    matrix[k, k] U = rep_matrix(0, k, k);
    for (i in 1:k) {
      vector[k] direction = B[i]' - U * (B[i] * U)';
      U[:, i] = direction / sqrt(dot_self(direction));
      L[i:p, i] = B[i:p] * U[:, i];
    }
    Ahat = (A * U)';
  }
}
