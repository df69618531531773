model: autoregression.stan
simulator: simulators.py:draw_autoregression
data: {T: 200, K: 4}
