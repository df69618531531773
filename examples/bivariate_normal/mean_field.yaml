# The model is right, but mean-field ADVI cannot follow its correlation.
model: right.stan
simulator: simulate.py:draw
data: {N: 3, Sigma: [[1, 0.8], [0.8, 1]]}
sampler: {method: advi, algorithm: meanfield}
