"""Work on simulations that are never ranked: tuning the quick check, and checks of a program."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from flatrank.backends.base import SampleRequest
from flatrank.backends.registry import get_stan_backend
from flatrank.core.config import Study, is_stan_program
from flatrank.core.data_files import list_simulation_files
from flatrank.core.processes import call_in_child_process
from flatrank.core.random_streams import Stream, create_rng
from flatrank.core.types import FitError
from flatrank.simulation.runner import SimulationRunner
from flatrank.simulation.simulate import SimulatedDataset
from flatrank.storage.checks import DataProbeResult, FinalChecks

_FIRST_INDEX = 2**40  # beyond those of any study
_TUNING_DATASET_COUNT = 32
_MIN_TIMEOUT_SECONDS = 10
_MAX_PRIOR_DRAW_COUNT = 1024
_PRIOR_ALPHA_FRACTION = 0.01  # a difference gives `inconclusive`, so it takes no part of `alpha`


def tune_quick_check(study: Study, temp_directory: Path) -> dict[str, Any]:
    """Return the pilot summary of a quick study, which holds its kernel.

    After a crash or a timeout it is empty. The simulations then report their own failures.
    """

    def tune_kernel() -> dict[str, Any]:
        runner = SimulationRunner(study, temp_directory)
        # Precomputed simulations are all ranked, so only their data may be used.
        uses_truth, rng = not _is_precomputed(study), np.random.default_rng(0)
        requests = [
            SampleRequest(rng, dataset.data, truth=dataset.truth if uses_truth else None)
            for dataset in _simulate_datasets(study, runner, _TUNING_DATASET_COUNT)
        ]
        return {"kernel": runner.sampler.tune_kernel(requests)}

    with suppress(TimeoutError, ChildProcessError):
        return call_in_child_process(tune_kernel, _get_timeout(study))
    return {}


def check_program(study: Study, temp_directory: Path) -> FinalChecks:
    """Look for the errors of a Stan program that move its posterior too little to be ranked."""
    return FinalChecks(
        probe_data(study, temp_directory), prior_differences=compare_priors(study, temp_directory)
    )


def compare_priors(study: Study, temp_directory: Path) -> list[str] | None:
    """In a quick study, list the parameters whose prior in the program is not the simulator's."""
    has_prior_truths = study.observed is None and not study.accept
    if not (study.protocol.is_quick and is_stan_program(study.model) and has_prior_truths):
        return None
    from flatrank.derivation.prior_comparison import find_prior_differences

    def find_differences() -> list[str] | None:
        runner = SimulationRunner(study, temp_directory)
        count = min(study.simulations, _MAX_PRIOR_DRAW_COUNT)
        datasets = _simulate_datasets(study, runner, count)
        simulations = [(dataset.truth, dataset.simulated_data) for dataset in datasets]
        if len(simulations) < count:  # which simulations fail can depend on the truth
            return None
        program = get_stan_backend(study).inspect_program(Path(study.model), study)
        rng = create_rng(study.seed, Stream.PRIOR_COMPARISON, 0)
        return find_prior_differences(
            program, runner.fixed_data, simulations, _PRIOR_ALPHA_FRACTION * study.alpha, rng
        )

    with suppress(TimeoutError, ChildProcessError):
        return call_in_child_process(find_differences, _get_timeout(study))
    return None


def probe_data(study: Study, temp_directory: Path) -> DataProbeResult | None:
    """Find the simulated data that a Stan model never reads. Return None for other models."""
    if not is_stan_program(study.model):
        return None
    from flatrank.backends.stan import data_probe
    from flatrank.backends.stan.sampler import StanSampler

    def find_unused_data() -> DataProbeResult:
        runner = SimulationRunner(study, temp_directory)
        assert isinstance(runner.sampler, StanSampler)
        datasets = _simulate_datasets(study, runner, data_probe.MAX_DATASET_COUNT)
        simulated_data = (dataset.simulated_data for dataset in datasets)
        unused_names, skipped_count = data_probe.find_unused_data(
            runner.sampler.engine, runner.fixed_data, simulated_data
        )
        return DataProbeResult(unused_names, skipped_count)

    program = get_stan_backend(study).inspect_program(Path(study.model), study)
    if not data_probe.list_probed_variables(program):
        return DataProbeResult()
    with suppress(TimeoutError, ChildProcessError):
        return call_in_child_process(find_unused_data, _get_timeout(study))
    return DataProbeResult(is_complete=False)


def _get_timeout(study: Study) -> float:
    return max(study.protocol.timeout, _MIN_TIMEOUT_SECONDS)


def _simulate_datasets(
    study: Study, runner: SimulationRunner, max_count: int
) -> Iterator[SimulatedDataset]:
    indices = range(_FIRST_INDEX, _FIRST_INDEX + max_count)
    if _is_precomputed(study):
        indices = range(min(max_count, len(list_simulation_files(str(study.simulator)))))
    for index in indices:
        with suppress(FitError):
            yield runner.simulate_dataset(index)


def _is_precomputed(study: Study) -> bool:
    return isinstance(study.simulator, str) and Path(study.simulator).is_dir()
