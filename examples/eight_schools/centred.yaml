# The model is right, but NUTS cannot sample it in these coordinates.
model: centred.stan
simulator: simulate.py:draw
data: {J: 8, sigma: [15, 10, 16, 11, 9, 11, 10, 18]}
