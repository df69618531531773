"""Creates the simulator that a study's `simulator` key describes."""

from pathlib import Path

from flatrank.backends.base import Sampler
from flatrank.backends.registry import get_backend, get_stan_backend
from flatrank.core.config import Study, TwoStepSimulator, is_stan_program
from flatrank.core.data_files import read_data
from flatrank.core.types import Values
from flatrank.core.variables import copy_with_arrays
from flatrank.simulators.base import Simulator
from flatrank.simulators.posterior import PosteriorSimulator
from flatrank.simulators.precomputed import PrecomputedSimulator
from flatrank.simulators.python import PriorObserveSimulator, PythonSimulator
from flatrank.simulators.rejection import RejectionSimulator


def load_constant_data(study: Study, source: str | Values) -> Values:
    """Read data that all simulations share, as read-only arrays of the model's declared types."""
    data = get_backend(study.backend).coerce_data(study, read_data(source))
    return copy_with_arrays(data, writeable=False)


def create_simulator(
    study: Study, fixed_data: Values, sampler: Sampler | None, temp_directory: Path
) -> Simulator:
    """Only posterior SBC and a simulator that draws from a model object need `sampler`."""
    if study.simulator is None and get_backend(study.backend).simulates_from_model:
        from flatrank.simulators.ppl import create_model_simulator

        return create_model_simulator(study, fixed_data, sampler)
    if study.simulator is None or study.has_declared_rows:
        from flatrank.simulators.derived import create_derived_simulator  # imports scipy

        observed = load_constant_data(study, study.observed or {})
        return create_derived_simulator(study, fixed_data, observed, sampler, temp_directory)
    simulator = _create_user_simulator(study, study.simulator, fixed_data, sampler, temp_directory)
    return RejectionSimulator(simulator, study, fixed_data) if study.accept else simulator


def _create_user_simulator(
    study: Study,
    source: str | TwoStepSimulator,
    fixed_data: Values,
    sampler: Sampler | None,
    temp_directory: Path,
) -> Simulator:
    if isinstance(source, TwoStepSimulator):
        if study.observed is None:
            return PriorObserveSimulator(str(source.prior), source.observe, fixed_data)
        observed = load_constant_data(study, study.observed)
        assert sampler
        return PosteriorSimulator(study, source.observe, fixed_data, observed, sampler)
    if is_stan_program(source):
        from flatrank.simulators.stan import StanSimulator

        backend = get_stan_backend(study)
        data_names = study.data_variables or backend.inspect_program(Path(study.model), study).data
        engine = backend.create_engine(Path(source), study, temp_directory)
        return StanSimulator(engine, fixed_data, data_names)
    if Path(source).is_dir():
        return PrecomputedSimulator(source)
    return PythonSimulator(source, fixed_data)
