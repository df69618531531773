backend: numpyro
model: model.py:define_model
data: {sigma: [15, 10, 16, 11, 9, 11, 10, 18]}
