backend: pymc
model: model.py:build_model
data: {sigma: [15, 10, 16, 11, 9, 11, 10, 18], y: [28, 8, -3, 7, -1, 1, 18, 12]}
