# The weight goes to the wrong component.
model: weights_swapped.stan
simulator: simulate.py:draw
data: {N: 20}
