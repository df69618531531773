data {
  int N;
  array[N] int y;
}
parameters {
  real<lower=0> intensity;
}
model {
  intensity ~ gamma(3, 2);  // wrong: Stan's gamma takes a rate, and numpy's a scale
  y ~ poisson(intensity);
}
