// The data determine the magnitude of x and not its sign, so the posterior has two distant modes.
data {
  vector[5] y;
}
parameters {
  real x;
}
model {
  x ~ normal(0.5, 2);
  y ~ normal(square(x), 1);
}
