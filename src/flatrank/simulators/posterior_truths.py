"""The true values of posterior SBC: draws from the posterior given the observed data."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np

from flatrank.backends.base import PosteriorSample, Sampler, SampleRequest
from flatrank.backends.convergence import (
    ConvergenceResult,
    assess_convergence,
    sample_until_converged,
)
from flatrank.core.config import Study
from flatrank.core.random_streams import Stream, create_rng
from flatrank.core.types import FitError, Status, Values, Variables
from flatrank.core.variables import flatten_variables, get_root_name, nest_variables, split_complex
from flatrank.stats.ranks import get_thinning_indices

_CACHED_FIT_COUNT = 128  # each attempt of a rejected simulation takes its truth from another fit


class PosteriorTruths:
    """Each fit of `data` gives the truths of `protocol.draws` consecutive indices."""

    def __init__(
        self, study: Study, sampler: Sampler, data: Values, omitted_names: Collection[str]
    ) -> None:
        self._study, self._sampler = study, sampler
        self._data, self._omitted_names = data, omitted_names
        self._get_draws = lru_cache(_CACHED_FIT_COUNT)(self._sample_thinned_draws)

    def get_truth(self, index: int) -> Values:
        """Raise `FitError` if the fit that `index` belongs to fails."""
        fit_index, draw_index = divmod(index, self._study.protocol.draws)
        draws = self._get_draws(fit_index)
        if isinstance(draws, FitError):
            raise draws.with_traceback(None)
        return nest_variables({name: array[draw_index] for name, array in draws.items()})

    def _sample_thinned_draws(self, fit_index: int) -> Variables | FitError:
        """An error is returned and not raised, so that it is cached."""
        protocol = self._study.protocol

        def assess_sample(_: int, sample: PosteriorSample) -> tuple[Variables, ConvergenceResult]:
            draws = {
                name: array
                for name, array in sample.draws.items()
                if get_root_name(name) not in self._omitted_names
            }
            flat_draws = flatten_variables(split_complex(draws), leading_axis_count=2)[1]
            return draws, assess_convergence(flat_draws, np.ones(len(flat_draws), bool), protocol)

        rng = create_rng(self._study.seed, Stream.OBSERVED_FIT, fit_index)
        requests = [SampleRequest(rng, self._data)]
        [result] = sample_until_converged(self._sampler, requests, assess_sample, protocol)
        if isinstance(result, FitError):
            return result
        if (convergence := result.convergence).status != Status.OK:
            return FitError(
                f"the fit of the observed data does not converge (smallest ESS "
                f"{convergence.min_ess:.0f}, largest R-hat {convergence.max_rhat:.2f})"
            )
        pooled = {
            name: a.reshape(a.shape[0] * a.shape[1], *a.shape[2:])
            for name, a in result.draws.items()
        }
        return {name: a[get_thinning_indices(len(a), protocol.draws)] for name, a in pooled.items()}
