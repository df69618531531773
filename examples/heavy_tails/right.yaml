# Student-t data.
name: heavy_tails
model: right.stan
simulator: simulate.py:draw
data: {N: 10}
