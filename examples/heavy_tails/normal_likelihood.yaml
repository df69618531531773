# Student-t data meet a normal likelihood.
model: normal_likelihood.stan
simulator: simulate.py:draw
data: {N: 10}
