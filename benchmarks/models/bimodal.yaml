model: bimodal.stan
simulator: simulators.py:draw_bimodal
