"""Posterior SBC: calibration around real data (Säilynoja, Schmitt, Bürkner and Vehtari 2025).

The truth is a draw from the posterior given the observed data. A replicate is simulated from it,
and the model is fitted to the observed data and the replicate together.
"""

from functools import lru_cache

import numpy as np

from flatrank.backends.base import PosteriorSample, Sampler, SampleRequest
from flatrank.backends.convergence import (
    ConvergenceResult,
    assess_convergence,
    sample_until_converged,
)
from flatrank.core.config import Study
from flatrank.core.errors import InputError
from flatrank.core.random_streams import Stream, create_rng
from flatrank.core.types import JOINT_NAMES, FitError, Status, Values, Variables
from flatrank.core.user_functions import UserFunction
from flatrank.core.variables import (
    copy_with_arrays,
    flatten_variables,
    get_root_name,
    nest_variables,
    split_complex,
    to_numeric_array,
)
from flatrank.stats.ranks import get_thinning_indices


class PosteriorSimulator:
    """Each fit of the observed data gives the truths of `protocol.draws` consecutive indices."""

    def __init__(
        self, study: Study, observe: str, fixed_data: Values, observed: Values, sampler: Sampler
    ) -> None:
        self._study, self._sampler = study, sampler
        self._observe = UserFunction(observe)
        self._observed, self._data = observed, fixed_data | observed
        self._get_truths = lru_cache(maxsize=1)(self._sample_truths)

    def simulate(self, rng: np.random.Generator, index: int) -> tuple[Values, Values]:
        fit_index, draw_index = divmod(index, self._study.protocol.draws)
        truths = self._get_truths(fit_index)
        truth = nest_variables({name: array[draw_index] for name, array in truths.items()})
        replicate = self._observe.call_for_dict(rng, copy_with_arrays(truth), dict(self._data))
        # Outputs that depend on the data are computed again from the joined data.
        requested_roots = set(map(get_root_name, self._study.quantities or []))
        recomputed_names = self._sampler.data_dependent_names - requested_roots
        truth = {name: value for name, value in truth.items() if name not in recomputed_names}
        return truth, self._join_data(replicate)

    def _sample_truths(self, fit_index: int) -> Variables:
        protocol = self._study.protocol

        def assess_sample(_: int, sample: PosteriorSample) -> tuple[Variables, ConvergenceResult]:
            draws = {name: a for name, a in sample.draws.items() if name not in JOINT_NAMES}
            flat_draws = flatten_variables(split_complex(draws), leading_axis_count=2)[1]
            return draws, assess_convergence(flat_draws, np.ones(len(flat_draws), bool), protocol)

        rng = create_rng(self._study.seed, Stream.OBSERVED_FIT, fit_index)
        requests = [SampleRequest(rng, self._data)]
        [result] = sample_until_converged(self._sampler, requests, assess_sample, protocol)
        if isinstance(result, FitError):
            raise result
        if (convergence := result.convergence).status != Status.OK:
            raise FitError(
                f"the fit of the observed data does not converge (smallest ESS "
                f"{convergence.min_ess:.0f}, largest R-hat {convergence.max_rhat:.2f})"
            )
        pooled = {name: a.reshape(-1, *a.shape[2:]) for name, a in result.draws.items()}
        return {name: a[get_thinning_indices(len(a), protocol.draws)] for name, a in pooled.items()}

    def _join_data(self, replicate: Values) -> Values:
        """Append the replicate's rows to the observed ones, and update the row counts."""
        joined = replicate | self._observed
        joined_row_counts = {}  # by observed row count
        arrays = {
            name: array
            for name, value in self._observed.items()
            if (array := to_numeric_array(value)) is not None
        }
        for name in arrays.keys() & replicate.keys():
            old, new = arrays[name], np.asarray(replicate[name])
            if old.ndim and new.shape[1:] == old.shape[1:] and new.ndim:
                joined[name] = np.concatenate([old, new])
                joined_row_counts[len(old)] = len(joined[name])
            elif old.ndim or old.dtype.kind == "f":
                raise InputError(
                    f"{self._observe.label}: '{name}' has shape {new.shape}, which cannot be "
                    f"appended to the observed {old.shape}. Observations must be rows of an array."
                )
        if not joined_row_counts:
            label = self._observe.label
            raise InputError(f"{label} must return new rows for a name in `observed`.")
        for name, old in arrays.items():
            if old.ndim == 0:
                if old.dtype.kind == "i" and int(old) in joined_row_counts:
                    joined[name] = joined_row_counts[int(old)]
            elif name not in replicate and joined_row_counts.get(len(old)) == 2 * len(old):
                joined[name] = np.concatenate([old, old])
        return joined
