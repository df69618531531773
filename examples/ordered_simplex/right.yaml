# Shares that rise from first to last.
name: ordered_simplex
model: right.stan
simulator: simulate.py:draw
data: {K: 4}
