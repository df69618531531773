# A regression with an intercept for each of J groups, non-centred.
name: varying_intercepts
model: right.stan
simulator: simulate.py:draw
data: {N: 120, J: 10}
