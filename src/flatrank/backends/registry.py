"""The backends by name. This is the only module that imports one, and it does so on first use."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import cast

from flatrank.backends.base import Backend
from flatrank.backends.stan.backend import StanBackend
from flatrank.core.config import SettingError, Study, is_stan_program, split_reference
from flatrank.core.errors import suggest_alternative

# The module of each backend. It defines the instance `BACKEND`.
BACKEND_MODULES = {
    "cmdstan": "flatrank.backends.cmdstan.backend",
    "stanli": "flatrank.backends.stanli.backend",
    "python": "flatrank.backends.python",
    "batched": "flatrank.backends.batched",
    "numpyro": "flatrank.backends.numpyro.backend",
    "pymc": "flatrank.backends.pymc.backend",
}


@cache
def get_backend(name: str) -> Backend:
    if name not in BACKEND_MODULES:
        names = ["auto", *BACKEND_MODULES]
        hint = suggest_alternative(name.lower(), names)
        raise SettingError("backend", f"must be one of {', '.join(names)}, not '{name}'.{hint}")
    return cast(Backend, import_module(BACKEND_MODULES[name]).BACKEND)


def get_stan_backend(study: Study, name: str | None = None) -> StanBackend:
    """Return the backend `name`, by default the one that runs the Stan programs of `study`."""
    name = name or (study.backend if is_stan_program(study.model) else study.simulator_backend)
    return cast(StanBackend, get_backend(name))


def list_backend_sources(study: Study) -> list[tuple[Backend, Path]]:
    """Return the model's file and a Stan simulator's, each with the backend that runs it."""
    if study.is_model_set:
        return [each for m in study.list_member_studies() for each in list_backend_sources(m)]
    sources = [(get_backend(study.backend), Path(split_reference(study.model)[0]))]
    if is_stan_program(study.simulator):
        sources.append((get_stan_backend(study), Path(str(study.simulator))))
    return sources
