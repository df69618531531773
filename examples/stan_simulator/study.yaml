# A simulator written in Stan. The true theta is computed by the model.
name: stan_simulator
model: ../eight_schools/right.stan
simulator: simulate.stan
data: {J: 8, sigma: [15, 10, 16, 11, 9, 11, 10, 18]}
