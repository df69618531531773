# A sampler in plain numpy. It needs no CmdStan.
name: python_sampler
model: model.py:fit
simulator: model.py:draw
data: {N: 10}
