"""The simulator that draws from a NumPyro or PyMC model object."""

from collections import Counter

import numpy as np

from flatrank.backends.base import Sampler
from flatrank.backends.ppl.model import PplModel
from flatrank.backends.ppl.sampler import PplSampler
from flatrank.core.config import Study
from flatrank.core.errors import InputError
from flatrank.core.types import FitError, Values
from flatrank.derivation.prior_predictive import (
    MAX_DRAW_COUNT,
    MAX_UNUSABLE_FRACTION,
    compute_max_magnitude,
    describe_magnitude_fault,
)
from flatrank.simulators.base import Simulator
from flatrank.simulators.rejection import RejectedSimulationError, RejectionSimulator


def create_model_simulator(study: Study, fixed_data: Values, sampler: Sampler | None) -> Simulator:
    assert isinstance(sampler, PplSampler)
    simulator = RejectionSimulator(ModelSimulator(sampler.model, fixed_data), study, fixed_data)
    return CheckedSimulator(simulator, sampler.model, fixed_data)


class ModelSimulator:
    """A transform such as `ordered` restricts the joint density, but not the library's draws.

    Rejecting whole simulations applies the same restriction to them.
    """

    def __init__(self, model: PplModel, fixed_data: Values) -> None:
        self._model, self._fixed_data = model, fixed_data

    def simulate(self, rng: np.random.Generator, index: int) -> tuple[Values, Values]:
        truth, outcomes = self._model.draw_simulation(rng)
        if not all(np.isfinite(value).all() for value in (truth | outcomes).values()):
            return truth, outcomes
        posterior = self._model.get_posterior(self._fixed_data | outcomes)
        position, outputs = posterior.evaluate_parameters(truth)
        if outputs is None and np.isnan(position).any() and not np.isinf(position).any():
            raise RejectedSimulationError("a parameter is outside the range of its transform")
        return truth, outcomes


class CheckedSimulator:
    """Fails a simulation that floating point cannot represent, which would look like an error.

    The first simulation is preceded by the prior predictive check, which needs the user's code.
    """

    def __init__(self, simulator: Simulator, model: PplModel, fixed_data: Values) -> None:
        self._simulator, self._model, self._fixed_data = simulator, model, fixed_data
        self._max_magnitude = compute_max_magnitude(fixed_data)

    def simulate(self, rng: np.random.Generator, index: int) -> tuple[Values, Values]:
        if index == 0:
            self._check_prior()
        return self._draw_usable_simulation(rng, index)

    def _draw_usable_simulation(
        self, rng: np.random.Generator, index: int
    ) -> tuple[Values, Values]:
        truth, outcomes = self._simulator.simulate(rng, index)
        for name, value in truth.items():
            if not np.isfinite(value).all():
                raise FitError(f"the true '{name}' is not finite")
        for name, value in outcomes.items():
            if fault := describe_magnitude_fault(name, value, self._max_magnitude):
                raise FitError(fault)
        posterior = self._model.get_posterior(self._fixed_data | outcomes)
        if posterior.evaluate_parameters(truth)[1] is None:
            raise FitError("a parameter or an outcome is on or outside the boundary of its support")
        return truth, outcomes

    def _check_prior(self) -> None:
        """Stop at the first draw that rules out a pass. The study's seed plays no part."""
        rng, fault_counts = np.random.default_rng(0), Counter[str]()
        for draw_count in range(1, MAX_DRAW_COUNT + 1):
            try:
                self._draw_usable_simulation(rng, 0)
            except FitError as error:
                fault_counts[str(error)] += 1
            if fault_counts.total() > MAX_UNUSABLE_FRACTION * MAX_DRAW_COUNT:
                lines = [f"  In {n} of {draw_count} draws, {k}." for k, n in fault_counts.items()]
                raise InputError(
                    f"The prior of {self._model.function.label} gives too many unusable "
                    "simulations.\n" + "\n".join(lines) + "\nNarrow the prior, or set "
                    "`accept: file.py:function` to draw such data sets again."
                )
