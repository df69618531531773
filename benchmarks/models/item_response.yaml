model: item_response.stan
simulator: simulators.py:draw_item_response
data: {P: 50, I: 10}
