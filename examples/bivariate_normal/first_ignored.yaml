# The first observation is ignored.
model: first_ignored.stan
simulator: simulate.py:draw
data: {N: 3, Sigma: [[1, 0.8], [0.8, 1]]}
