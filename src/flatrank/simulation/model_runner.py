"""Runs the simulations of a `models` study: every model is fitted to each data set."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from flatrank.backends.marginal_likelihood import (
    FunctionEstimator,
    MarginalLikelihood,
    MarginalLikelihoodEstimator,
)
from flatrank.backends.registry import get_stan_backend
from flatrank.core.config import Study, is_stan_program
from flatrank.core.random_streams import Stream, create_rng, seed_global_generators
from flatrank.core.types import FitError, Status, Values
from flatrank.simulation.features import compute_data_features
from flatrank.simulation.model_data_check import check_simulated_data
from flatrank.simulation.pilot import PilotSummary
from flatrank.simulation.runner import SimulationArtifacts, SimulationRunner
from flatrank.simulation.simulate import SimulatedDataset
from flatrank.simulators.factory import create_simulator, load_constant_data
from flatrank.simulators.mixture import MODEL_NUMBER_NAME, MixtureSimulator
from flatrank.simulators.rejection import RejectionSimulator
from flatrank.storage.records import Records


def create_runner(
    study: Study, temp_directory: Path, pilot_summary: PilotSummary | None = None
) -> SimulationRunner:
    runner_type = ModelSetRunner if study.is_model_set else SimulationRunner
    return runner_type(study, temp_directory, pilot_summary)


class ModelSetRunner(SimulationRunner):
    """The true values that it records are indicators: 1 for the true model, and 0 for others."""

    def _load_models(self, pilot_summary: PilotSummary) -> None:
        study, self._block_size = self._study, 1
        self._simulators, self._estimators, self._fixed_data_by_model = {}, {}, {}
        for name, member in zip(study.model_names, study.list_member_studies(), strict=True):
            fixed_data = self._fixed_data_by_model[name] = load_constant_data(member, study.data)
            self._estimators[name] = _create_estimator(member, fixed_data)
            # Data that `accept` refuses are drawn again along with the model.
            self._simulators[name] = create_simulator(
                replace(member, accept=None), fixed_data, None, Path(tempfile.mkdtemp())
            )
        self.fixed_data = fixed_data
        self._simulator = MixtureSimulator(study, list(self._simulators.values()))
        if study.accept:
            self._simulator = RejectionSimulator(self._simulator, study, fixed_data)

    def simulate_dataset(self, index: int) -> SimulatedDataset:
        if index == 0:
            check_simulated_data(self._simulators)
        dataset = super().simulate_dataset(index)
        indicators = {
            name: np.asarray(float(number == dataset.truth[MODEL_NUMBER_NAME]))
            for number, name in enumerate(self._estimators, 1)
        }
        return replace(dataset, truth_variables=indicators)

    def _fit_datasets(
        self, datasets: Sequence[SimulatedDataset]
    ) -> list[SimulationArtifacts | FitError]:
        return [self._fit_models(dataset) for dataset in datasets]

    def _fit_models(self, dataset: SimulatedDataset) -> SimulationArtifacts | FitError:
        rng = create_rng(self._study.seed, Stream.SAMPLER, dataset.index)
        seed_global_generators(rng)
        marginals = {}
        for name, estimator in self._estimators.items():
            data = self._fixed_data_by_model[name] | dataset.simulated_data
            try:
                marginals[name] = estimator.estimate_marginal(rng, data)
            except FitError as error:
                return type(error)(f"{name}: {error}")
        if all(marginal.log_value == -math.inf for marginal in marginals.values()):
            return FitError("Every model gives the data zero density.")
        record = _create_record(dataset, marginals, self._study.prior_probabilities)
        return SimulationArtifacts(record, marginals=marginals)


def _create_estimator(study: Study, fixed_data: Values) -> MarginalLikelihoodEstimator:
    if not is_stan_program(study.model):
        return FunctionEstimator(study, fixed_data)
    from flatrank.backends.stan.bridge import BridgeEstimator  # imports the parser

    temp_directory = Path(tempfile.mkdtemp())
    engine = get_stan_backend(study).create_engine(Path(study.model), study, temp_directory)
    return BridgeEstimator(engine, study)


@np.errstate(invalid="ignore")
def _create_record(
    dataset: SimulatedDataset,
    marginals: dict[str, MarginalLikelihood],
    prior_probabilities: Sequence[float],
) -> Records:
    names, estimates = tuple(marginals), list(marginals.values())
    log_values = np.array([estimate.log_value for estimate in estimates])
    weights = prior_probabilities * np.exp(log_values - log_values.max())
    probabilities = weights / weights.sum()
    vectors = {
        "truth": np.array(list(dataset.truth_variables.values())),
        "mean": probabilities,
        "sd": np.sqrt(probabilities * (1 - probabilities)),
        "log_marginal": log_values,
        "log_marginal_error": np.array([estimate.standard_error for estimate in estimates]),
    }
    columns = {name: vector[None] for name, vector in vectors.items()}
    record = Records(columns, names, is_ranked=True, model_names=names).with_outcome(
        simulation=dataset.index,
        min_ess=np.fmin.reduce([estimate.min_ess for estimate in estimates]),
        max_rhat=np.fmax.reduce([estimate.max_rhat for estimate in estimates]),
        divergences=sum(each.sample.divergence_count for each in estimates if each.sample),
        draws=sum(estimate.draw_count for estimate in estimates),
        extensions=max(estimate.doubling_count for estimate in estimates),
    )
    for name, marginal in reversed(marginals.items()):
        if marginal.status != Status.OK:
            reason = f"{name}: {marginal.reason}"
            record = record.with_outcome(status=marginal.status, reason=reason, limiting=name)
    return record.with_data(*compute_data_features(dataset.simulated_data, dataset.fixed_data))
