backend: pymc
model: model.py:build_model
data: data.json
