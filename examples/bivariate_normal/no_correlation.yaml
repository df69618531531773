# Each margin is right, but the correlation is missing.
model: no_correlation.stan
simulator: simulate.py:draw
data: {N: 3, Sigma: [[1, 0.8], [0.8, 1]]}
