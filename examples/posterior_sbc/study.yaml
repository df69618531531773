# Calibration around one data set, and not over the whole prior.
name: posterior_sbc
model: ../regression/right.stan
simulator: {observe: observe.py:observe}
data: {K: 1}
observed:
  N: 8
  x: [[1], [2], [3], [4], [5], [6], [7], [8]]
  y: [1.1, 1.4, 2.6, 2.4, 3.9, 3.7, 5.2, 5.1]
