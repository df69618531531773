# A positive effect against none, by bridge sampling.
name: bayes_factor
models:
  - name: positive_effect
    model: positive_effect.stan
    simulator: simulate.py:draw_positive_effect
    prior_probability: 0.5
  - name: no_effect
    model: no_effect.stan
    simulator: simulate.py:draw_no_effect
    prior_probability: 0.5
data: {N: 10}
simulations: 300
