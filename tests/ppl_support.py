"""Helpers for the backends numpyro and pymc.

JAX and nutpie start threads, and a process that has them must not fork, as every study does. So
tests use these libraries in child processes only.
"""

import importlib

import pytest
from support import MODELS

from flatrank.backends.registry import get_backend
from flatrank.core.processes import call_in_child_process
from flatrank.simulation.runner import SimulationRunner
from flatrank.study.loading import read_study

BACKEND_NAMES = ("numpyro", "pymc")


def require_backend(name):
    """Skip the test without the extra. Otherwise import it, so that child processes need not."""
    if name in BACKEND_NAMES:
        if not get_backend(name).is_installed():
            pytest.skip(f"needs the extra {name}, which is not installed")
        importlib.import_module(f"flatrank.backends.{name}.sampler")


def get_model_keys(backend, model_name):
    return {"backend": backend, "model": f"{MODELS}/{backend}_models.py:define_{model_name}"}


def call_with_runner(function, directory, backend, model_name, **keys):
    """Return `function(runner)`, for the runner of a study of a model in tests/models."""
    require_backend(backend)
    study = read_study(get_model_keys(backend, model_name) | keys)
    return call_in_child_process(lambda: function(SimulationRunner(study, directory)))
