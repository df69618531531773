model: model.stan
simulator: simulate.py:draw
simulations: 24
resources: {threads: 2}
compile:
  stanc_options: {allow-undefined: true, include-paths: library}
  cpp_options: {USER_HEADER: library/twice.hpp}
