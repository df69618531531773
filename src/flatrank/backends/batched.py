"""The backend for a Python function that fits many data sets in one call."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from annotated_types import Interval

from flatrank.backends.base import Capabilities, PosteriorSample, Sampler, SampleRequest
from flatrank.backends.python_function import (
    FunctionBackend,
    PythonOptions,
    convert_result,
    copy_simulated_data,
    create_sample,
)
from flatrank.core.config import Study
from flatrank.core.errors import InputError
from flatrank.core.types import FitError, Values
from flatrank.core.user_functions import UserFunction


@dataclass(frozen=True)
class BatchedOptions(PythonOptions):
    """Settings of a batched model."""

    block_size: Annotated[int, Interval(ge=1, le=65_536)] = 64
    """Number of data sets in one call of the function."""


class BatchedBackend(FunctionBackend):
    options_types = {"batched": BatchedOptions}  # noqa: RUF012

    def get_capabilities(self, study: Study) -> Capabilities:
        # The pilot is a whole block, so that no block has fits from before and after it.
        size = BatchedOptions(**study.sampler).block_size
        return Capabilities(block_size=size, pilot_count=size, length_pilot_count=size)

    def create_sampler(self, study: Study, fixed_data: Values, temp_directory: Path) -> Sampler:
        options = BatchedOptions(**study.sampler)
        return BatchedSampler(UserFunction(study.model), options, fixed_data)


class BatchedSampler(Sampler):
    def __init__(self, function: UserFunction, options: BatchedOptions, fixed_data: Values) -> None:
        self._function, self._options, self._fixed_data = function, options, fixed_data

    def sample_block(self, requests: Sequence[SampleRequest]) -> list[PosteriorSample | FitError]:
        indices_by_draw_count = defaultdict(list)
        for index, request in enumerate(requests):
            indices_by_draw_count[self._options.get_draw_count(request)].append(index)
        results: dict[int, PosteriorSample | FitError] = {}
        for indices in indices_by_draw_count.values():
            results.update(
                zip(indices, self._sample_group([requests[i] for i in indices]), strict=True)
            )
        return [results[index] for index in range(len(requests))]

    def _sample_group(self, requests: list[SampleRequest]) -> list[PosteriorSample | FitError]:
        """Fit requests of equal length in one call. After an error, fit each one alone."""
        options, label = self._options, self._function.label
        datasets = [copy_simulated_data(request.data, self._fixed_data) for request in requests]
        draw_count = options.get_draw_count(requests[0])
        try:
            result = self._function(requests[0].rng, datasets, draw_count, **options.options)
        except FitError as error:
            if len(requests) == 1:
                return [error]
            return [self._sample_group([request])[0] for request in requests]
        arrays = convert_result(result, label)
        for name, array in arrays.items():
            if array.ndim < (1 if name == "divergent__" else 3) or len(array) != len(requests):
                raise InputError(
                    f"{label}: '{name}' has shape {array.shape} for {len(requests)} data sets. "
                    "Every array must be shaped (len(datasets), chains, draws, ...)."
                )
        return [
            create_sample({name: a[index] for name, a in arrays.items()}, options.thin, label)
            for index in range(len(requests))
        ]


BACKEND = BatchedBackend()
