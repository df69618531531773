# The components can trade places.
model: labels_switch.stan
simulator: simulate.py:draw
data: {N: 20}
