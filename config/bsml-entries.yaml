# Calibrates `flatrank fit --model bsml --shrinkage entries`, which has the paper's prior.
model: bsml_model.py:fit
simulator: bsml_simulator.py:draw
derived: bsml_simulator.py:compute_derived
data: {n: 10, p: 16, q: 3, entrywise: 1, incomplete: 0, diagonal: 0.25}
simulations: 512
sampler: {iter_sampling: 400}
protocol: {draws: 63, max_extensions: 5}  # with 10 rows, about 6% of the fits mix slowly
batch_size: 32  # each job takes seconds to load the compiled sampler
