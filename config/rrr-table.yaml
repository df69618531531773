# Calibrates the sampler behind `flatrank fit --model rrr`, on the standardised scale.
model: rrr_table_model.py:fit
simulator: rrr_table_simulator.py:draw
derived: rrr_table_simulator.py:compute_derived
data: {rows: [7, 15, 50], p: 8, c: 3, k: 2, missing: 0.1, horseshoe: 0}
simulations: 512
sampler: {iter_sampling: 250}
protocol: {draws: 31, min_ess: 62}
batch_size: 64
