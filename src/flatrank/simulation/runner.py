"""Runs simulations through their three stages: simulate, sample and record."""

import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from flatrank.backends.marginal_likelihood import MarginalLikelihood
from flatrank.backends.registry import get_backend
from flatrank.core.config import Study, split_reference
from flatrank.core.types import EngineLimitError, FitError, Status
from flatrank.simulation.pilot import PilotSummary
from flatrank.simulation.record import create_failure_record, create_fit_record
from flatrank.simulation.sample import FitResult, SamplingStage
from flatrank.simulation.simulate import SimulatedDataset, simulate_dataset
from flatrank.simulators.factory import create_simulator, load_constant_data
from flatrank.storage.records import Records


@dataclass(frozen=True)
class SimulationArtifacts:
    """The record of a simulation, and the fit that it was computed from if there was one."""

    record: Records
    fit: FitResult | None = None
    marginals: Mapping[str, MarginalLikelihood] | None = None  # in place of `fit`, by model name


class SimulationRunner:
    """Loads the simulator and the model of `study` into this process.

    It changes the working directory to that of the user's code, so that relative paths resolve
    within the snapshot, and makes `temp_directory` the default for temporary files.
    """

    def __init__(
        self, study: Study, temp_directory: Path, pilot_summary: PilotSummary | None = None
    ) -> None:
        references = (split_reference(reference) for _, reference in study.list_references())
        scripts = [Path(file) for file, function_name in references if function_name]
        scripts.sort(key=lambda script: script.suffix != ".py")
        os.chdir(scripts[0].parent if scripts else temp_directory)
        tempfile.tempdir = os.environ["TMPDIR"] = str(temp_directory)
        self._study = study
        self._load_models(pilot_summary or {})

    def _load_models(self, pilot_summary: PilotSummary) -> None:
        model_directory, simulator_directory = (Path(tempfile.mkdtemp()) for _ in range(2))
        study, backend = self._study, get_backend(self._study.backend)
        self.fixed_data = load_constant_data(study, study.data)
        self.sampler = sampler = backend.create_sampler(study, self.fixed_data, model_directory)
        if kernel := pilot_summary.get("kernel"):
            sampler.set_kernel(kernel)
        self._simulator = create_simulator(study, self.fixed_data, sampler, simulator_directory)
        self._sampling_stage = SamplingStage(study, sampler, pilot_summary)
        self._block_size = backend.get_capabilities(study).block_size

    def get_block(self, index: int) -> range:
        """Return the fixed range of indices that are fitted together with `index`."""
        start = index - index % self._block_size
        return range(start, start + self._block_size)

    def simulate_dataset(self, index: int) -> SimulatedDataset:
        return simulate_dataset(self._simulator, self.fixed_data, self._study.seed, index)

    def run_block(
        self, block: range, on_simulated: Callable[[SimulatedDataset], None]
    ) -> dict[int, SimulationArtifacts]:
        """Run the simulations in `block`. `on_simulated` is called before their fits start."""
        artifacts, datasets = {}, []
        for index in block:
            try:
                dataset = self.simulate_dataset(index)
            except FitError as error:
                is_limit = isinstance(error, EngineLimitError)
                status = error.status if is_limit else Status.SIMULATOR_FAILED
                record = create_failure_record(index, {}, status, self._describe_failure(error))
                artifacts[index] = SimulationArtifacts(record)
            else:
                datasets.append(dataset)
                on_simulated(dataset)
        for dataset, fit in zip(datasets, self._fit_datasets(datasets), strict=True):
            index, truth = dataset.index, dataset.truth_variables
            if isinstance(fit, FitError):
                record = create_failure_record(
                    index, truth, fit.status, self._describe_failure(fit)
                )
                artifacts[index] = SimulationArtifacts(record)
            else:
                artifacts[index] = fit
        return artifacts

    def _fit_datasets(
        self, datasets: Sequence[SimulatedDataset]
    ) -> list[SimulationArtifacts | FitError]:
        fits = self._sampling_stage.sample_datasets(datasets)
        return [
            fit
            if isinstance(fit, FitError)
            else SimulationArtifacts(create_fit_record(dataset, fit, self._study), fit)
            for dataset, fit in zip(datasets, fits, strict=True)
        ]

    def _describe_failure(self, error: FitError) -> str:
        """Return the message of `error`, with a likely cause if the data hold a quoted number."""
        for name, value in self.fixed_data.items():
            first_item = value[0] if isinstance(value, list) and value else value
            if isinstance(first_item, str) and re.fullmatch(r"[-+]?[\d.]+(e-?\d+)?", first_item):
                data = self._study.data
                source = Path(data).name if isinstance(data, str) else "the study's `data`"
                return f"{error} ('{name}' in {source} is text: {first_item!r} is in quotes.)"
        return str(error)
