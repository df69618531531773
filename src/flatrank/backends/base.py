"""The interface that every backend implements. CONTRIBUTING.md describes how to add one."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from flatrank.core.config import ProtocolConfig, Study
from flatrank.core.types import FitError, Values, Variables

DEFAULT_CHAIN_COUNT = 2
DEFAULT_WARMUP_COUNT = 300
MIN_DRAWS_PER_CHAIN = 8


@dataclass(frozen=True)
class Capabilities:
    """What a backend provides for one study."""

    independent_draws: bool = False  # ESS and R-hat are not needed
    log_density: bool = False  # the draws include `lp__`, and the truth's can be computed
    reversible_kernel: bool = False  # it can run the protocol `quick`
    block_size: int = 1  # number of data sets that `Sampler.sample_block` fits at once
    # Number of simulations in the first round. With 2, the second gives the run time of a fit
    # without one-time imports and compilation.
    pilot_count: int = 2
    first_draw_count: int | None = None  # draws at `length_multiplier` 1, if that is known
    length_pilot_count: int = 2  # number of simulations that set the first length of the others


@dataclass(frozen=True)
class PosteriorSample:
    draws: Variables  # each of shape (chain, draw, ...)
    divergence_count: int = 0
    log: str = ""
    seed: int = 0
    statistics: Variables = field(default_factory=dict)  # per draw, such as `divergent__`
    state: Any = None  # what the sampler needs to continue these chains
    # Under `quick`, the states in chain order, with 0 for the truth and i + 1 for draw i.
    chain_order: np.ndarray | None = None


@dataclass(frozen=True)
class SampleRequest:
    """A request for posterior draws given `data`. `rng` is its only source of randomness."""

    rng: np.random.Generator
    data: Values
    length_multiplier: float = 1  # each chain has `iter_sampling * length_multiplier` iterations
    warmup_multiplier: float = 1
    previous: PosteriorSample | None = None  # chains to continue, if `Sampler.can_continue`
    truth: Mapping[str, Any] | None = None  # the start of the chain, under `quick` only


class Sampler(ABC):
    """A model that is loaded in a worker process and can be fitted to many data sets."""

    # Outputs that are functions of the parameters and the data.
    data_dependent_names: frozenset[str] = frozenset()
    can_continue = False  # whether it can append draws to the chains of an earlier sample

    @abstractmethod
    def sample_block(self, requests: Sequence[SampleRequest]) -> list[PosteriorSample | FitError]:
        """Return, for each request in order, its sample or the error that made its fit fail."""

    def compute_derived_truth(
        self,
        truth: Mapping[str, Any],
        data: Values,
        sample: PosteriorSample,
        simulated_names: Collection[str],
    ) -> Variables:
        """Return the true values of outputs that the model computes from its parameters.

        `simulated_names` are the keys of `data` whose values can differ between simulations.
        """
        return {}

    def tune_kernel(self, requests: Sequence[SampleRequest]) -> dict[str, Any]:
        """With `Capabilities.reversible_kernel`: return a JSON-compatible tuned kernel."""
        raise NotImplementedError

    def set_kernel(self, stored_kernel: dict[str, Any]) -> None:
        """With `Capabilities.reversible_kernel`: use a result of `tune_kernel` from now on."""
        raise NotImplementedError


class ScalarSampler(Sampler):
    """Adapts a sampler that fits one data set at a time."""

    @abstractmethod
    def sample_posterior(self, request: SampleRequest) -> PosteriorSample:
        """Sample the posterior. Raise `FitError` if sampling fails."""

    def sample_block(self, requests: Sequence[SampleRequest]) -> list[PosteriorSample | FitError]:
        return sample_separately(self.sample_posterior, requests)


def sample_separately(
    sample_posterior: Callable[[SampleRequest], PosteriorSample], requests: Sequence[SampleRequest]
) -> list[PosteriorSample | FitError]:
    """Return the sample of each request, or the error that `sample_posterior` raised for it."""
    results: list[PosteriorSample | FitError] = []
    for request in requests:
        try:
            results.append(sample_posterior(request))
        except FitError as error:
            results.append(error)
    return results


class Backend(ABC):
    """A stateless description of one way to fit models.

    `source` is the file of a model, or of a simulator that is a Stan program.
    """

    # The dataclass that defines the keys of `sampler`, for each value of `sampler.method`.
    # The first is the default.
    options_types: Mapping[str, type]
    # Whether a study with no simulator draws from the model object that its sampler has loaded.
    simulates_from_model = False
    derived_simulator_note = ""  # added to the explanation of such a study's verdict

    @abstractmethod
    def resolve_settings(self, study: Study) -> dict[str, Any]:
        """Return `study.sampler` with its defaults. Raise `SettingError` for an unsupported key."""

    @abstractmethod
    def get_capabilities(self, study: Study) -> Capabilities: ...

    @abstractmethod
    def create_sampler(self, study: Study, fixed_data: Values, temp_directory: Path) -> Sampler:
        """Load the model. `temp_directory` exists, and is removed when the worker exits."""

    def list_source_files(self, source: Path, study: Study) -> Sequence[Path]:
        """Return `source` and the files that it includes. Raise `InputError` if it is invalid."""
        return [source]

    def get_versions(self) -> dict[str, str]:
        """Return the versions of the software that can change a draw."""
        return {}

    def is_installed(self) -> bool:
        return True

    def is_prepared(self, source: Path, study: Study) -> bool:
        return True

    def prepare_source(self, source: Path, study: Study) -> None:  # noqa: B027
        """Do the work that all jobs share, such as compilation."""

    def coerce_data(self, study: Study, data: Values) -> Values:
        """Return `data` in the types that the model declares."""
        return data


def get_thread_count(study: Study) -> int:
    """Return `resources.threads`, or the number that the job was granted if that is less."""
    thread_count = study.resources.threads
    return min(thread_count, int(os.environ.get("OMP_NUM_THREADS", thread_count)))


def get_default_iteration_count(protocol: ProtocolConfig, chain_count: int, thin: int) -> int:
    """Return the default `iter_sampling`: 3 times `protocol.min_ess` draws over all chains."""
    draw_count = protocol.draws
    if not protocol.independent:
        draw_count = math.ceil(3 * protocol.min_ess / chain_count)
    return max(draw_count, MIN_DRAWS_PER_CHAIN) * thin
