"""Helpers that write a Stan program, and load or run a study with a derived simulator."""

from flatrank.simulation.in_process import run_study_in_process
from flatrank.study.loading import read_study


def read_stan_study(directory, source, **keys):
    path = directory / "model.stan"
    path.write_text(source)
    return read_study(path, {"fallback": False} | keys)


def assess_stan_study(directory, source, **keys):
    return run_study_in_process(read_stan_study(directory, source, **keys))
