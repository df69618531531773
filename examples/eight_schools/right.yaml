# Eight schools, non-centred, with the standard errors of Rubin (1981).
name: eight_schools
model: right.stan
simulator: simulate.py:draw
data: {J: 8, sigma: [15, 10, 16, 11, 9, 11, 10, 18]}
