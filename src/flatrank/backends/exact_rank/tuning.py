"""Chooses the kernel of a study, on simulations that are never ranked."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flatrank.backends.engine import Engine, LabelSwap
from flatrank.backends.exact_rank.chain import UNTUNED_KERNEL, Kernel, propose_swap, run_chain
from flatrank.core.config import Study
from flatrank.core.random_streams import Stream, create_rng, draw_seed
from flatrank.core.types import FitError, Values, Variables
from flatrank.core.variables import flatten_variables, split_complex
from flatrank.stats.movement import compute_movement, estimate_autocorrelation

TARGET_AUTOCORRELATION = 0.6  # of the slowest quantity, between consecutive states
_MAX_STEPS_PER_STATE = 2048  # leapfrog steps; 15 such states cost about as much as a full fit
_METRIC_DATASET_COUNT = 4
_METRIC_WARMUP_COUNT = 150
_STEP_SIZE_WARMUP_COUNT = 19  # Stan adapts no metric in under 20 iterations
_MAX_DENSE_DIMENSION = 100
_MIN_THIN_FOR_DENSE = 4


@dataclass(frozen=True)
class TuningDataset:
    data: Values
    start: Values | None  # true parameters, or None for the engine's random initial values


@dataclass(frozen=True)
class _Candidate:
    kernel: Kernel
    autocorrelation: float
    step_count: float  # mean leapfrog steps between two states

    @property
    def cost(self) -> float:
        """Leapfrog steps per effective draw."""
        return self.step_count * (1 + self.autocorrelation) / (1 - self.autocorrelation)


def tune_study_kernel(
    engine: Engine, datasets: Sequence[TuningDataset], study: Study
) -> dict[str, Any]:
    """Return the serialised kernel of `study`."""
    seed = draw_seed(create_rng(study.seed, Stream.TUNING, 0)) // 2
    return serialize_kernel(KernelTuner(engine, datasets, study.protocol.draws, seed).tune_kernel())


class KernelTuner:
    def __init__(
        self,
        engine: Engine,
        datasets: Sequence[TuningDataset],
        transition_count: int,
        seed: int,
    ) -> None:
        self._engine, self._datasets = engine, datasets
        self._transition_count, self._seed = transition_count, seed

    def tune_kernel(self) -> Kernel:
        """Return the cheapest kernel found that mixes well enough, within the limit on steps."""
        best = self._create_candidate("diag_e")
        if best is None:  # every simulation will then report its own error
            return UNTUNED_KERNEL
        dimension = np.asarray(best.kernel.inverse_metric).size
        if best.kernel.thin >= _MIN_THIN_FOR_DENSE and 1 < dimension <= _MAX_DENSE_DIMENSION:
            dense = self._create_candidate("dense_e")
            best = dense if dense and dense.cost < best.cost else best
        return best.kernel

    def _create_candidate(self, metric: str) -> _Candidate | None:
        kernel = Kernel(metric, None, [])
        metric_settings = kernel.settings | {"iter_warmup": _METRIC_WARMUP_COUNT}
        metric_datasets = self._datasets[:_METRIC_DATASET_COUNT]
        metrics = [m for _, _, m in self._run_warmups(metric_datasets, metric_settings)]
        if not metrics:
            return None
        kernel = replace(kernel, inverse_metric=_average_metrics(metrics))
        step_settings = kernel.settings | {"iter_warmup": _STEP_SIZE_WARMUP_COUNT}
        starts = [(d, s) for d, s, _ in self._run_warmups(self._datasets, step_settings)]
        if not starts:
            return None
        step_sizes = sorted(float(state["stepsize__"]) for _, state in starts)
        kernel = replace(
            kernel, step_sizes=step_sizes, label_swaps=self._find_symmetries(*starts[0])
        )
        while True:
            candidate = self._measure_kernel(kernel, starts)
            # An estimate near 1 is imprecise, so `thin` grows at most 4x per trial.
            growth = math.log(TARGET_AUTOCORRELATION) / math.log(
                max(candidate.autocorrelation, 0.01)
            )
            growth = min(growth, 4, _MAX_STEPS_PER_STATE / candidate.step_count)
            if growth <= 1.2:
                return candidate
            kernel = replace(kernel, thin=math.ceil(kernel.thin * growth))

    def _run_warmups(
        self, datasets: Sequence[TuningDataset], settings: dict[str, Any]
    ) -> Iterator[tuple[Values, Variables, np.ndarray]]:
        """Yield the data, the last state and the inverse metric of each warm-up that succeeds."""
        for index, dataset in enumerate(datasets):
            try:
                self._engine.bind_data(dataset.data)
                inits = None if dataset.start is None else [dataset.start]
                output = self._engine.run_method(
                    settings | {"iter_sampling": 1}, inits, self._seed + index
                )
            except FitError:
                continue
            state = {name: array[0, 0, ...] for name, array in output.columns.items()}
            yield dataset.data, state, output.inverse_metrics[0]

    def _find_symmetries(self, data: Values, state: Variables) -> list[LabelSwap]:
        """Return the label swaps that leave the log density at `state` unchanged."""
        self._engine.bind_data(data)
        parameters = self._engine.extract_parameters(state, ())
        return [
            swap
            for swap in self._engine.list_label_swaps(parameters)
            if (proposal := propose_swap(self._engine, state, swap, (0, 1), self._seed))
            and np.isclose(proposal["lp__"], state["lp__"], rtol=1e-9)
        ]

    def _measure_kernel(
        self, kernel: Kernel, starts: Sequence[tuple[Values, Variables]]
    ) -> _Candidate:
        movements, step_counts = [], []
        for index, (data, start) in enumerate(starts):
            try:
                self._engine.bind_data(data)
                states, _ = run_chain(
                    self._engine, kernel, start, self._transition_count, self._seed + index
                )
            except FitError:
                continue
            step_counts.append(kernel.thin * states["n_leapfrog__"].mean())
            names = {*self._engine.list_monitored_names(), "lp__"} & states.keys()
            monitored = split_complex({name: states[name] for name in sorted(names)})
            movements.append(compute_movement(flatten_variables(monitored, 1)[1]))
        if len({len(movement) for movement in movements}) != 1:
            return _Candidate(kernel, 0, _MAX_STEPS_PER_STATE)
        table = np.ma.masked_invalid(movements)
        # The least of many noisy means is too low. This corrects a part of that bias.
        margin = math.sqrt(math.log(table.shape[1]) / len(table)) / 2
        slowest = (table.mean(axis=0) + margin * table.std(axis=0)).min()
        autocorrelation = estimate_autocorrelation(np.array(slowest), self._transition_count + 1)
        return _Candidate(kernel, float(autocorrelation), max(float(np.mean(step_counts)), 1))


def _average_metrics(metrics: Sequence[np.ndarray]) -> np.ndarray:
    """Return the geometric mean of the variances, with the mean of the correlations."""
    variances = np.array([m if m.ndim == 1 else m.diagonal() for m in metrics])
    mean_variances = np.exp(np.log(variances).mean(axis=0))
    if metrics[0].ndim == 1:
        return mean_variances
    correlations = np.array(metrics) / np.sqrt(variances[:, :, None] * variances[:, None, :])
    covariance = correlations.mean(axis=0) * np.sqrt(np.outer(mean_variances, mean_variances))
    return (covariance + covariance.T) / 2


def serialize_kernel(kernel: Kernel) -> dict[str, Any]:
    return {
        "metric": kernel.metric,
        "inverse_metric": None if kernel.inverse_metric is None else kernel.inverse_metric.tolist(),
        "step_sizes": list(kernel.step_sizes),
        "thin": kernel.thin,
        "max_treedepth": kernel.max_treedepth,
        "label_swaps": [[swap.label_count, swap.flips_weights] for swap in kernel.label_swaps],
    }


def deserialize_kernel(stored: dict[str, Any]) -> Kernel:
    return Kernel(
        stored["metric"],
        None if stored["inverse_metric"] is None else np.array(stored["inverse_metric"]),
        stored["step_sizes"],
        stored["thin"],
        stored["max_treedepth"],
        [LabelSwap(*swap) for swap in stored["label_swaps"]],
    )
