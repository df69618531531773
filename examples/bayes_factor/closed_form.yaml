# The same two models, with their marginal likelihoods from Python functions.
models:
  - name: positive_effect
    model: closed_form.py:compute_positive_effect
    simulator: simulate.py:draw_positive_effect
    prior_probability: 0.5
  - name: no_effect
    model: closed_form.py:compute_no_effect
    simulator: simulate.py:draw_no_effect
    prior_probability: 0.5
data: {N: 10}
simulations: 300
