# The study of Files, Strelioff and Bonnevie (2019) as they ran it: their parameterisation,
# initial values and protocol. It takes weeks on a workstation.
model: ../stan/rrr_direct.stan
simulator: rrr_simulator.py:draw
data: {n: 100, p: 8, c: 6, k: 2}
simulations: 1024
quantities: [lambda, L, Ahat, nu, sigma]
inits: rrr_inits.py:draw_inits
protocol: files2019
report:
  histograms: [[lambda], [L], [Ahat], [nu, sigma]]
  reference: {source: Files et al. (2019), run: 6400, usable: 1258, bins: 592, below: 2, above: 7}
