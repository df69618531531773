# An index is mistyped.
model: wrong_index.stan
simulator: simulate.py:draw
data: {N: 10, K: 2}
