"""The backend for a posterior sampler that is a Python function."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from flatrank.backends.base import (
    DEFAULT_CHAIN_COUNT,
    Backend,
    Capabilities,
    PosteriorSample,
    Sampler,
    SampleRequest,
    ScalarSampler,
    get_default_iteration_count,
)
from flatrank.core.config import ConfigSection, PositiveInt, SettingError, Study
from flatrank.core.errors import InputError
from flatrank.core.types import Values
from flatrank.core.user_functions import UserFunction
from flatrank.core.variables import copy_with_arrays, to_variables


@dataclass(frozen=True)
class PythonOptions(ConfigSection):
    """Settings of a Python model."""

    iter_sampling: PositiveInt | None = None
    """The `draws` argument of the function: draws per chain. Default: from `protocol.min_ess`."""
    thin: PositiveInt | None = None
    """Keep every `thin`-th draw."""
    options: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments of the function."""


class PythonBackend(Backend):
    options_types = {"python": PythonOptions}  # noqa: RUF012

    def resolve_settings(self, study: Study) -> dict[str, Any]:
        if study.inits is not None:
            raise SettingError("inits", "applies to Stan models only. Use sampler.options.")
        thin = study.sampler.get("thin", 1)
        iteration_count = get_default_iteration_count(study.protocol, DEFAULT_CHAIN_COUNT, thin)
        return {"iter_sampling": iteration_count} | study.sampler

    def get_capabilities(self, study: Study) -> Capabilities:
        return Capabilities()

    def create_sampler(self, study: Study, fixed_data: Values, temp_directory: Path) -> Sampler:
        return PythonSampler(UserFunction(study.model), PythonOptions(**study.sampler), fixed_data)


class PythonSampler(ScalarSampler):
    def __init__(self, function: UserFunction, options: PythonOptions, fixed_data: Values) -> None:
        self._function, self._options, self._fixed_data = function, options, fixed_data

    def sample_posterior(self, request: SampleRequest) -> PosteriorSample:
        draw_count = (self._options.iter_sampling or 1) * request.length_multiplier
        # The function gets a copy of the simulated data, which it may modify.
        simulated = {k: v for k, v in request.data.items() if v is not self._fixed_data.get(k)}
        data = request.data | copy_with_arrays(simulated)
        result = self._function(request.rng, data, draw_count, **self._options.options)
        label = self._function.label
        if not isinstance(result, Mapping) or not result:
            raise InputError(f"{label} must return a dict of arrays, not {result!r:.80}.")
        draws = to_variables(result, label)
        statistics = {name: draws.pop(name) for name in draws.keys() & {"divergent__"}}
        divergence_count = int(np.sum(statistics.get("divergent__", 0)))
        first_array = next(iter(draws.values()), np.zeros(0))
        for name, array in draws.items():
            if array.ndim < 2 or array.shape[:2] != first_array.shape[:2]:
                raise InputError(
                    f"{label}: '{name}' has shape {array.shape}. Every array must be shaped "
                    "(chains, draws, ...), with the same chains and draws; one chain is allowed."
                )
        thinned = {name: array[:, :: self._options.thin] for name, array in draws.items()}
        statistics = {k: a[:, :: self._options.thin] for k, a in statistics.items() if a.ndim == 2}
        return PosteriorSample(thinned, divergence_count, statistics=statistics)


BACKEND = PythonBackend()
