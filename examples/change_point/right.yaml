# Counts whose mean changes once. The time of the change is a discrete quantity.
name: change_point
model: right.stan
simulator: simulate.py:draw
data: {T: 5}
