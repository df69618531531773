# A linear regression.
name: regression
model: right.stan
simulator: simulate.py:draw
data: {N: 10, K: 2}
