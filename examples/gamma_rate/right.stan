data {
  int N;
  array[N] int y;
}
parameters {
  real<lower=0> intensity;
}
model {
  intensity ~ gamma(3, 0.5);
  y ~ poisson(intensity);
}
