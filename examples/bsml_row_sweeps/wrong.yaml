# Row sweeps alone. Every 20th sweep is treated as an independent draw.
model: row_sweeps.py:fit
simulator: ../../config/bsml_simulator.py:draw
derived: ../../config/bsml_simulator.py:compute_derived
data: {n: 20, p: 30, q: 3, entrywise: 0, incomplete: 0, diagonal: 1}
simulations: 128
sampler: {iter_sampling: 63, options: {thin: 20}}
protocol: {draws: 63, independent: true}
batch_size: 64
