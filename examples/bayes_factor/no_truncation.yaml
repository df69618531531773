# The prior of a bounded parameter lacks its truncation constant.
models:
  - name: positive_effect
    model: no_truncation.stan
    simulator: simulate.py:draw_positive_effect
    prior_probability: 0.5
  - name: no_effect
    model: no_effect.stan
    simulator: simulate.py:draw_no_effect
    prior_probability: 0.5
data: {N: 10}
simulations: 300
