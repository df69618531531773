"""Simulators that are derived from the Stan model, or that take their rows from it."""

from pathlib import Path

import numpy as np

from flatrank.backends.base import Sampler
from flatrank.backends.registry import get_stan_backend
from flatrank.core.config import Study, TwoStepSimulator
from flatrank.core.errors import InputError
from flatrank.core.files import write_text
from flatrank.core.types import JOINT_NAMES, FitError, Values
from flatrank.core.user_functions import UserFunction
from flatrank.core.variables import copy_with_arrays
from flatrank.derivation.prior_predictive import list_truth_faults
from flatrank.derivation.rows import RowStructure
from flatrank.derivation.runtime import RejectionError
from flatrank.derivation.simulator import translate_program
from flatrank.simulators.base import Simulator
from flatrank.simulators.posterior_truths import PosteriorTruths
from flatrank.simulators.python import PythonSimulator
from flatrank.simulators.rejection import RejectedSimulationError, RejectionSimulator
from flatrank.stan.program import StanProgram


def create_derived_simulator(
    study: Study,
    fixed_data: Values,
    observed: Values,
    sampler: Sampler | None,
    temp_directory: Path,
) -> Simulator:
    """The program is only translated here. It was verified on the data when `study` was loaded."""
    program = get_stan_backend(study).inspect_program(Path(study.model), study)
    source, rows = translate_program(program, study.outcomes)
    steps, accept = study.simulator, None
    if not isinstance(steps, TwoStepSimulator):
        path = temp_directory / "derived_simulator.py"
        write_text(path, source)
        if study.observed is None:
            prior = PythonSimulator(f"{path}:draw", fixed_data)
            return DerivedPriorSimulator(RejectionSimulator(prior, study, fixed_data), program)
        steps = TwoStepSimulator(f"{path}:observe", row_parameters=f"{path}:draw_row_parameters")
        accept = UserFunction(f"{path}:accept")
    assert sampler
    data = fixed_data | observed
    # Only the parameters are kept. The model computes the other outputs from the joined data.
    truths = PosteriorTruths(study, sampler, data, {*JOINT_NAMES, *sampler.data_dependent_names})
    additional_data = {} if study.observed == study.data else observed
    simulator = DeclaredRowsSimulator(truths, steps, accept, rows, data, additional_data)
    return RejectionSimulator(simulator, study, fixed_data)


class DerivedPriorSimulator:
    """A true value that floating point cannot represent would be ranked as a model's error."""

    def __init__(self, simulator: Simulator, program: StanProgram) -> None:
        self._simulator, self._program = simulator, program

    def simulate(self, rng: np.random.Generator, index: int) -> tuple[Values, Values]:
        truth, data = self._simulator.simulate(rng, index)
        if faults := list_truth_faults(self._program, truth):
            raise FitError(faults[0])
        return truth, data


class DeclaredRowsSimulator:
    """Posterior SBC in which the data and the parameters that are declared with rows are joined.

    `data` is the input of the first fit. `additional_data` is its part that is not fixed data.
    """

    def __init__(
        self,
        truths: PosteriorTruths,
        steps: TwoStepSimulator,
        accept: UserFunction | None,
        rows: RowStructure,
        data: Values,
        additional_data: Values,
    ) -> None:
        self._truths, self._accept, self._rows = truths, accept, rows
        self._observe = UserFunction(steps.observe)
        self._draw_row_parameters = UserFunction(str(steps.row_parameters))
        self._data, self._additional_data = data, additional_data

    def simulate(self, rng: np.random.Generator, index: int) -> tuple[Values, Values]:
        truth, rows = self._truths.get_truth(index), self._rows
        row_parameters = self._call_step(self._draw_row_parameters, rng, truth)
        _check_row_shapes(self._draw_row_parameters, row_parameters, truth, rows.parameter_axes)
        for name in rows.parameter_axes.keys() - row_parameters.keys():
            if np.size(truth.get(name, ())):
                label = self._draw_row_parameters.label
                raise InputError(f"{label} must return '{name}', which has a value for each row.")
        replicate = self._call_step(self._observe, rng, truth | row_parameters)
        _check_row_shapes(self._observe, replicate, self._data, rows.data_axes)
        if replicate.keys().isdisjoint(rows.data_axes):
            raise InputError(f"{self._observe.label} must return new rows of an outcome.")
        joined = rows.join_data(self._data, replicate)
        if self._accept and not self._accept(joined):
            raise RejectedSimulationError("an outcome is outside its declared bounds")
        # The outcomes come first, since the tests of dependence on data take the first variables.
        names = [*replicate, *rows.data_axes, *rows.sizes, *self._additional_data]
        simulated_data = {name: joined[name] for name in names if name in joined}
        return rows.join_parameters(truth, row_parameters), simulated_data

    def _call_step(self, step: UserFunction, rng: np.random.Generator, truth: Values) -> Values:
        try:
            return step.call_for_dict(rng, copy_with_arrays(truth), dict(self._data))
        except FitError as error:
            if isinstance(error.__cause__, RejectionError):
                raise RejectedSimulationError(str(error)) from error
            raise


def _check_row_shapes(step: UserFunction, new: Values, old: Values, axes: dict[str, int]) -> None:
    for name, value in new.items():
        if name in axes and np.size(old.get(name, ())) and np.shape(value) != np.shape(old[name]):
            raise InputError(
                f"{step.label}: '{name}' has shape {np.shape(value)}, but needs the shape "
                f"{np.shape(old[name])}: one new row for each observed row."
            )
