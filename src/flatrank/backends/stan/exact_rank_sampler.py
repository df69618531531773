"""The sampler of the protocol `quick`. Its draws are the other states of a chain."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from flatrank.backends.base import Capabilities, PosteriorSample, SampleRequest
from flatrank.backends.exact_rank.chain import (
    UNTUNED_KERNEL,
    evaluate_if_supported,
    sample_exchangeable_states,
)
from flatrank.backends.exact_rank.tuning import TuningDataset, deserialize_kernel, tune_study_kernel
from flatrank.backends.stan.engine import StanEngine
from flatrank.backends.stan.sampler import StanSampler
from flatrank.backends.stan.truth import list_derived_names, select_true_parameters
from flatrank.core.config import Study
from flatrank.core.errors import InputError
from flatrank.core.random_streams import draw_seed
from flatrank.core.types import Values, Variables
from flatrank.core.variables import get_root_name, to_variables
from flatrank.stan.sizes import compute_declared_shape


class ExactRankSampler(StanSampler):
    """A request with no truth, as for the observed data of posterior SBC, gets a full fit."""

    def __init__(self, engine: StanEngine, study: Study, capabilities: Capabilities) -> None:
        super().__init__(engine, study, capabilities)
        self._kernel = UNTUNED_KERNEL

    def tune_kernel(self, requests: Sequence[SampleRequest]) -> dict[str, Any]:
        datasets = [
            TuningDataset(r.data, None if r.truth is None else self._get_start(r.truth, r.data))
            for r in requests
        ]
        return tune_study_kernel(self.engine, datasets, self._study)

    def set_kernel(self, stored_kernel: dict[str, Any]) -> None:
        self._kernel = deserialize_kernel(stored_kernel)

    def sample_posterior(self, request: SampleRequest) -> PosteriorSample:
        if request.truth is None:
            return super().sample_posterior(request)
        self.engine.bind_data(request.data)
        parameters, seed = self._get_start(request.truth, request.data), draw_seed(request.rng)
        start = evaluate_if_supported(self.engine, parameters, seed)
        output, chain_order = sample_exchangeable_states(
            self.engine, self._kernel, start, self._study.protocol.draws, seed, request.rng
        )
        # Divergences are harmless here: a rejected transition is as reversible as any other.
        sample = self._create_sample(output, seed, start)
        return replace(sample, divergence_count=0, chain_order=chain_order)

    def compute_derived_truth(
        self,
        truth: Mapping[str, Any],
        data: Values,
        sample: PosteriorSample,
        simulated_names: Collection[str],
    ) -> Variables:
        start: Variables | None = sample.state
        if start is None:
            return super().compute_derived_truth(truth, data, sample, simulated_names)
        program = self.engine.program
        select_true_parameters(program, truth, sample.draws)
        generated_names = self._generated_selector.select_names(sample.draws, simulated_names)
        names = list_derived_names(program, truth, sample.draws, generated_names)
        derived = {name: start[name] for name in names}
        # The truth is ranked as the engine rounded it, so that it ties with unmoved states.
        for name, value in to_variables(truth, "The simulator's truth").items():
            is_comparable = name in start and start[name].shape == value.shape
            is_parameter = get_root_name(name) in program.parameters
            if is_comparable and (is_parameter or np.allclose(start[name], value, 1e-6, 0)):
                derived[name] = start[name]
        return derived

    def _get_start(self, truth: Mapping[str, Any], data: Values) -> Values:
        program = self.engine.program
        missing_names = [
            name
            for name, declaration in program.parameters.items()
            if name not in truth and 0 not in compute_declared_shape(declaration, data)
        ]
        if missing_names:
            raise InputError(
                "The quick check starts its chains at the truth, so the simulator must return "
                f"every variable of the `parameters` block of {program.files[0].name}. It lacks "
                f"{', '.join(missing_names)}. Add that, or run the full study."
            )
        return select_true_parameters(program, truth, {}) or {}
