# Python and CmdStan. `make env` creates this environment, and installs flatrank into it with pip.
name: flatrank
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - cmdstan>=2.35
  - pip
