# The likelihood is left out, so the posterior is the prior.
model: no_likelihood.stan
simulator: simulate.py:draw
data: {N: 3, Sigma: [[1, 0.8], [0.8, 1]]}
