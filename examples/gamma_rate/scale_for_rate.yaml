# A gamma distribution's scale is taken for its rate.
model: scale_for_rate.stan
simulator: simulate.py:draw
data: {N: 5}
