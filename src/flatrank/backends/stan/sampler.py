"""Posterior draws from a Stan program, and the true values of its derived outputs."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from flatrank.backends.base import Capabilities, PosteriorSample, SampleRequest, ScalarSampler
from flatrank.backends.engine import EngineOutput, Inits
from flatrank.backends.stan.engine import StanEngine
from flatrank.backends.stan.generated_quantities import GeneratedQuantitySelector
from flatrank.backends.stan.truth import compute_derived_truth
from flatrank.core.config import Study
from flatrank.core.random_streams import draw_seed
from flatrank.core.types import Values, Variables
from flatrank.core.user_functions import UserFunction
from flatrank.stan.randomness import has_random_transformed_data

_DEFAULT_PATH_COUNT = 4  # of Pathfinder


class StanSampler(ScalarSampler):
    def __init__(self, engine: StanEngine, study: Study, capabilities: Capabilities) -> None:
        self.engine, self._study, program = engine, study, engine.program
        self._inits = UserFunction(study.inits) if isinstance(study.inits, str) else study.inits
        self.data_dependent_names = frozenset(
            program.transformed_parameters | program.generated_quantities
        )
        self._generated_selector = GeneratedQuantitySelector(program, study)
        # The log density of a unit vector depends on a radius that its value does not determine.
        parameters = program.parameters.values()
        has_unit_vector = any("unit_vector" in parameter.text for parameter in parameters)
        self._ranks_density = capabilities.log_density and bool(parameters) and not has_unit_vector
        # With random transformed data, another seed gives another posterior.
        self.can_continue = (
            study.sampler["method"] == "nuts"
            and bool(parameters)
            and not has_unit_vector
            and not has_random_transformed_data(program)
        )

    def sample_posterior(self, request: SampleRequest) -> PosteriorSample:
        self.engine.bind_data(request.data)
        seed, settings = draw_seed(request.rng), dict(self._study.sampler)
        if request.previous:
            output = self._continue_chains(request.previous.state, request.length_multiplier, seed)
        else:
            if settings["method"] == "nuts":
                settings["iter_sampling"] = self._get_iteration_count(request.length_multiplier)
                settings["iter_warmup"] = round(settings["iter_warmup"] * request.warmup_multiplier)
            inits = self._create_inits(request)
            output = self.engine.run_method(settings, inits, seed, self._study.protocol.draws)
        return self._create_sample(output, seed, output)

    def compute_derived_truth(
        self,
        truth: Mapping[str, Any],
        data: Values,
        sample: PosteriorSample,
        simulated_names: Collection[str],
    ) -> Variables:
        self.engine.bind_data(data)
        generated_names = self._generated_selector.select_names(sample.draws, simulated_names)
        return compute_derived_truth(self.engine, truth, sample, generated_names)

    def _create_sample(self, output: EngineOutput, seed: int, state: Any) -> PosteriorSample:
        statistics = {name: a for name, a in output.columns.items() if name.endswith("__")}
        draws = {name: a for name, a in output.columns.items() if name not in statistics}
        if self._ranks_density:
            draws["lp__"] = statistics["lp__"]
        divergence_count = int(np.sum(statistics.get("divergent__", 0)))
        return PosteriorSample(draws, divergence_count, output.log, seed, statistics, state)

    def _continue_chains(
        self, previous: EngineOutput, multiplier: float, seed: int
    ) -> EngineOutput:
        """Append draws to the chains, from their last states and with their adapted metrics."""
        columns, settings = previous.columns, self._study.sampler
        done_count = columns["lp__"].shape[1] * settings.get("thin", 1)
        continuation = settings | {
            "iter_warmup": 0,
            "iter_sampling": max(self._get_iteration_count(multiplier) - done_count, 1),
            "adapt_engaged": False,
            # Both engines take one step size for all chains.
            "step_size": float(np.exp(np.log(columns["stepsize__"][:, -1]).mean())),
            "inverse_metrics": previous.inverse_metrics,
        }
        chains = range(settings["chains"])
        inits = [self.engine.extract_parameters(columns, (chain, -1)) for chain in chains]
        output = self.engine.run_method(continuation, inits, seed)
        joined = {name: np.concatenate([a, output.columns[name]], 1) for name, a in columns.items()}
        log, unconstrained = previous.log + output.log, output.unconstrained
        if previous.unconstrained is not None and unconstrained is not None:
            unconstrained = np.concatenate([previous.unconstrained, unconstrained], 1)
        return EngineOutput(joined, log, previous.inverse_metrics, unconstrained)

    def _get_iteration_count(self, length_multiplier: float) -> int:
        return round(self._study.sampler["iter_sampling"] * length_multiplier)

    def _create_inits(self, request: SampleRequest) -> Inits:
        inits, settings = self._inits, self._study.sampler
        if inits is None or isinstance(inits, int | float):
            return inits
        start_count = settings.get("chains", 1)
        if settings["method"] == "pathfinder":
            start_count = settings.get("num_paths", _DEFAULT_PATH_COUNT)
        if isinstance(inits, UserFunction):
            data = request.data
            return [inits.call_for_dict(request.rng, dict(data)) for _ in range(start_count)]
        return [inits] * start_count
