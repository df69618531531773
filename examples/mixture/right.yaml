# A mixture of two normals.
name: mixture
model: right.stan
simulator: simulate.py:draw
data: {N: 20}
