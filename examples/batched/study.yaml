# A posterior that is computed for 64 data sets in one call.
name: batched
backend: batched
model: model.py:fit
simulator: model.py:draw
protocol: {independent: true}
