# The change is placed one step off.
model: off_by_one.stan
simulator: simulate.py:draw
data: {T: 5}
