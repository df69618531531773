# A prior is left out.
model: no_prior.stan
simulator: simulate.py:draw
data: {N: 10, K: 2}
