"""Full fits and quick checks of a library's model, and the true values that it derives."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from flatrank.backends.base import PosteriorSample, Sampler, SampleRequest, sample_separately
from flatrank.backends.exact_rank.chain import (
    UNTUNED_KERNEL,
    evaluate_if_supported,
    sample_exchangeable_states,
)
from flatrank.backends.exact_rank.tuning import TuningDataset, deserialize_kernel, tune_study_kernel
from flatrank.backends.ppl.engine import PplEngine
from flatrank.backends.ppl.model import Posterior, PplModel
from flatrank.core.config import Study
from flatrank.core.errors import InputError, format_truncated_list
from flatrank.core.random_streams import draw_seed
from flatrank.core.types import FitError, Values, Variables


@dataclass(frozen=True)
class Chains:
    """Every iteration of a fit after its warm-up."""

    positions: np.ndarray  # (chain, iteration, dimension)
    is_divergent: np.ndarray  # (chain, iteration)
    last_states: Sequence[Any] = ()  # what the library needs to continue each chain


class PplSampler(Sampler):
    """A request with a truth gets a chain of the quick check, and any other gets a full fit."""

    def __init__(self, model: PplModel, study: Study) -> None:
        self.model, self._study = model, study
        self._engine, self._kernel = PplEngine(model), UNTUNED_KERNEL

    @abstractmethod
    def fit_block(self, requests: Sequence[SampleRequest]) -> list[PosteriorSample | FitError]:
        """Like `sample_block`, with the library's NUTS."""

    def sample_block(self, requests: Sequence[SampleRequest]) -> list[PosteriorSample | FitError]:
        if all(request.truth is None for request in requests):
            return self.fit_block(requests)
        return sample_separately(self._sample_through_truth, requests)

    def create_sample(self, posterior: Posterior, chains: Chains) -> PosteriorSample:
        thin = self._study.sampler["thin"]
        positions = chains.positions[:, ::thin]
        outputs = posterior.compute_outputs(np.concatenate(positions))
        draws = {k: a.reshape(*positions.shape[:2], *a.shape[1:]) for k, a in outputs.items()}
        statistics = {"lp__": draws["lp__"], "divergent__": chains.is_divergent[:, ::thin]}
        divergence_count = int(chains.is_divergent.sum())
        return PosteriorSample(draws, divergence_count, statistics=statistics, state=chains)

    def compute_derived_truth(
        self,
        truth: Mapping[str, Any],
        data: Values,
        sample: PosteriorSample,
        simulated_names: Collection[str],
    ) -> Variables:
        posterior = self.model.get_posterior(data)
        if (parameters := posterior.select_parameters(truth)) is None:
            return {}
        _, outputs = posterior.evaluate_parameters(parameters)
        if outputs is None:  # the truth has zero density. That is evidence, so it is ranked
            return {
                name: np.full(array.shape[2:], -np.inf if name == "lp__" else np.nan)
                for name, array in sample.draws.items()
                if name not in truth
            }
        # Posterior SBC gives only the parameters their values from the first fit.
        is_recomputed = self._study.observed is not None
        derived = {}
        for name, value in outputs.items():
            if name not in truth or (is_recomputed and name not in parameters):
                derived[name] = value
            elif sample.chain_order is not None and _is_rounded_copy(value, truth[name]):
                derived[name] = value  # so that it ties with unmoved states
        return derived

    def tune_kernel(self, requests: Sequence[SampleRequest]) -> dict[str, Any]:
        datasets = []
        for request in requests:
            with suppress(FitError):
                start = None if request.truth is None else self._get_start(request)
                datasets.append(TuningDataset(request.data, start))
        return tune_study_kernel(self._engine, datasets, self._study)

    def set_kernel(self, stored_kernel: dict[str, Any]) -> None:
        self._kernel = deserialize_kernel(stored_kernel)

    def _sample_through_truth(self, request: SampleRequest) -> PosteriorSample:
        engine, seed = self._engine, draw_seed(request.rng)
        engine.bind_data(request.data)
        start = evaluate_if_supported(engine, self._get_start(request), seed)
        output, chain_order = sample_exchangeable_states(
            engine, self._kernel, start, self._study.protocol.draws, seed, request.rng
        )
        draws = {k: a for k, a in output.columns.items() if k == "lp__" or not k.endswith("__")}
        return PosteriorSample(draws, statistics={"lp__": draws["lp__"]}, chain_order=chain_order)

    def _get_start(self, request: SampleRequest) -> Variables:
        posterior, truth = self.model.get_posterior(request.data), request.truth or {}
        if (parameters := posterior.select_parameters(truth)) is None:
            missing_names = [name for name in posterior.parameter_shapes if name not in truth]
            raise InputError(
                "The quick check starts its chains at the truth, so the simulator must return "
                f"every parameter of {self.model.function.label}. It lacks "
                f"{format_truncated_list(missing_names)}. Add that, or run the full study."
            )
        return parameters


def _is_rounded_copy(output: np.ndarray, value: Any) -> bool:
    return np.shape(value) == output.shape and np.allclose(output, value, rtol=1e-6, atol=1e-12)
