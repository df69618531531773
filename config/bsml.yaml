# Calibrates the sampler behind `flatrank fit --model bsml`, on the standardised scale.
model: bsml_model.py:fit
simulator: bsml_simulator.py:draw
derived: bsml_simulator.py:compute_derived
data: {n: 20, p: 30, q: 3, entrywise: 0, incomplete: 0.125, diagonal: 0.25}
simulations: 512
sampler: {iter_sampling: 350}
protocol: {draws: 63}
batch_size: 32  # each job takes seconds to load the compiled sampler
