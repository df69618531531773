# The mean of a bivariate normal.
name: bivariate_normal
model: right.stan
simulator: simulate.py:draw
data: {N: 3, Sigma: [[1, 0.8], [0.8, 1]]}
