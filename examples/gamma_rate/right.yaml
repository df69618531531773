# Counts, with a gamma prior on their mean.
name: gamma_rate
model: right.stan
simulator: simulate.py:draw
data: {N: 5}
