// The outputs that the model's data block names are data, and the rest are the truth.
data {
  int J;
  vector[J] sigma;
}
generated quantities {
  real mu = normal_rng(0, 5);
  real tau = abs(normal_rng(0, 5));
  vector[J] z = to_vector(normal_rng(zeros_vector(J), 1));
  array[J] real y = normal_rng(mu + tau * z, sigma);
}
