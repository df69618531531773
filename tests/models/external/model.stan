functions {
  real twice(real x);
}
data {
  real y;
}
parameters {
  real mu;
}
model {
#include prior.stan
  y ~ normal(twice(mu), 1);
}
