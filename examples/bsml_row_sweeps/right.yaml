# The whole sampler, for as many sweeps and with the same thinning.
model: ../../config/bsml_model.py:fit
simulator: ../../config/bsml_simulator.py:draw
derived: ../../config/bsml_simulator.py:compute_derived
data: {n: 20, p: 30, q: 3, entrywise: 0, incomplete: 0, diagonal: 1}
simulations: 128
sampler: {iter_sampling: 63, options: {thin: 20, chains: 1}}
protocol: {draws: 63, independent: true}
batch_size: 64
