"""Fits a PyMC model with nutpie, the NUTS that `pymc.sample` uses when it is installed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import nutpie

from flatrank.backends.base import (
    PosteriorSample,
    SampleRequest,
    get_thread_count,
    sample_separately,
)
from flatrank.backends.ppl.backend import PplOptions
from flatrank.backends.ppl.sampler import Chains, PplSampler
from flatrank.backends.pymc.model import PymcModel
from flatrank.core.random_streams import draw_seed
from flatrank.core.types import FitError


class PymcSampler(PplSampler):
    model: PymcModel

    def fit_block(self, requests: Sequence[SampleRequest]) -> list[PosteriorSample | FitError]:
        return sample_separately(self._fit_dataset, requests)

    def _fit_dataset(self, request: SampleRequest) -> PosteriorSample:
        options = PplOptions(**self._study.sampler)
        posterior = self.model.get_posterior(request.data)

        def draw_initial_position(seed: int) -> np.ndarray:
            return posterior.draw_initial_position(np.random.default_rng(seed))

        with self.model.convert_errors():
            posterior.find_initial_position(request.rng)  # its error is clearer than nutpie's
            trace = nutpie.sample(
                replace(posterior.bind_nutpie_model(), initial_point_func=draw_initial_position),
                draws=options.get_iteration_count(request.length_multiplier),
                tune=round(options.iter_warmup * request.warmup_multiplier),
                chains=options.chains,
                cores=min(options.chains, get_thread_count(self._study)),
                seed=draw_seed(request.rng),
                target_accept=options.adapt_delta,
                maxdepth=options.max_treedepth,
                save_warmup=False,
                progress_bar=False,
            )
            positions, is_divergent = trace.posterior["position"], trace.sample_stats["diverging"]
            return self.create_sample(posterior, Chains(positions.values, is_divergent.values))
