"""What the backends whose model is a Python function share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from flatrank.backends.base import (
    DEFAULT_CHAIN_COUNT,
    Backend,
    PosteriorSample,
    SampleRequest,
    get_default_iteration_count,
)
from flatrank.core.config import ConfigSection, PositiveInt, SettingError, Study
from flatrank.core.errors import InputError
from flatrank.core.types import Values, Variables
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

    def get_draw_count(self, request: SampleRequest) -> int:
        return round((self.iter_sampling or 1) * request.length_multiplier)


class FunctionBackend(Backend):
    def resolve_settings(self, study: Study) -> dict[str, Any]:
        if study.inits is not None:
            raise SettingError("inits", "applies to Stan models only. Use sampler.options.")
        thin = study.sampler.get("thin", 1)
        iteration_count = get_default_iteration_count(study.protocol, DEFAULT_CHAIN_COUNT, thin)
        return {"iter_sampling": iteration_count} | study.sampler


def copy_simulated_data(data: Values, fixed_data: Values) -> Values:
    """Return `data` with a copy of its simulated part, which the function may modify."""
    return data | copy_with_arrays({k: v for k, v in data.items() if v is not fixed_data.get(k)})


def convert_result(result: object, label: str) -> Variables:
    if not isinstance(result, Mapping) or not result:
        raise InputError(f"{label} must return a dict of arrays, not {result!r:.80}.")
    return to_variables(result, label)


def create_sample(arrays: Variables, thin: int | None, label: str) -> PosteriorSample:
    """Check and thin the `arrays` of one data set, each of shape (chain, draw, ...)."""
    draws = dict(arrays)
    statistics = {name: draws.pop(name) for name in draws.keys() & {"divergent__"}}
    divergence_count = int(np.sum(statistics.get("divergent__", 0)))
    first_array = next(iter(draws.values()), np.zeros(0))
    for name, array in draws.items():
        if array.ndim < 2 or array.shape[:2] != first_array.shape[:2]:
            raise InputError(
                f"{label}: '{name}' has shape {array.shape}. Every array must be shaped "
                "(chains, draws, ...), with the same chains and draws; one chain is allowed."
            )
    thinned = {name: array[:, ::thin] for name, array in draws.items()}
    statistics = {name: a[:, ::thin] for name, a in statistics.items() if a.ndim == 2}
    return PosteriorSample(thinned, divergence_count, statistics=statistics)
