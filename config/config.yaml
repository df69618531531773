# The calibration study of Files, Strelioff and Bonnevie (2019), in whitened coordinates.
name: rrr
model: ../stan/rrr.stan
simulator: rrr_simulator.py:draw
data: {n: 100, p: 8, c: 6, k: 2}
simulations: 1024
quantities: [lambda, L, Ahat, nu, sigma]
inits: 0.5
# The posterior is approximately standard normal in these coordinates, so metric adaptation would
# only add noise. For n <= p, remove `metric` and set `iter_warmup: 200`.
sampler: {chains: 2, iter_warmup: 75, iter_sampling: 1024, metric: unit_e}
protocol: {draws: 1023, min_ess: 910}
report:
  histograms: [[lambda], [L], [Ahat], [nu, sigma]]
  reference: {source: Files et al. (2019), run: 6400, usable: 1258, bins: 592, below: 2, above: 7}
