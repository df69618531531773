# The Jacobian of the transform is missing.
model: no_jacobian.stan
simulator: simulate.py:draw
data: {K: 4}
