"""The engine on which the quick check runs a library's model."""

import itertools
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from flatrank.backends.engine import Engine, EngineOutput, Inits
from flatrank.backends.ppl.model import PplModel
from flatrank.backends.ppl.nuts import NutsKernel, adapt_step_size
from flatrank.core.types import FitError, Values, Variables

_POSITION = "position__"
_MIN_METRIC_WARMUP_COUNT = 20  # a shorter warm-up adapts only the step size
_WINDOW_BOUNDS = (0, 0.15, 0.4, 0.85)  # of the metric's windows, as fractions of the warm-up


class PplEngine(Engine):
    """Runs one chain of NUTS. Its `inits` are constrained values, or a state's exact position."""

    def __init__(self, model: PplModel) -> None:
        self._model = model

    def bind_data(self, data: Values) -> None:
        self._posterior = self._model.get_posterior(data)

    @np.errstate(all="ignore")
    def run_method(
        self, settings: Mapping[str, Any], inits: Inits, seed: int, draw_count: int = 0
    ) -> EngineOutput:
        rng, warmup_count = np.random.default_rng(seed), settings["iter_warmup"]
        if isinstance(inits, list):
            position = self._get_position(inits[0])
        else:
            position = self._posterior.find_initial_position(rng)

        def create_kernel(inverse_metric: np.ndarray) -> NutsKernel:
            max_treedepth = settings.get("max_treedepth", 10)
            log_density = self._posterior.compute_log_density
            return NutsKernel(log_density, inverse_metric, max_treedepth, rng)

        [inverse_metric] = settings.get("inverse_metrics") or [np.ones(len(position))]
        kernel, step_size = create_kernel(inverse_metric), settings.get("step_size", 1.0)
        if settings.get("adapt_engaged", True):
            bounds = [round(fraction * warmup_count) for fraction in _WINDOW_BOUNDS]
            bounds = bounds if warmup_count >= _MIN_METRIC_WARMUP_COUNT else [0]
            for start, end in itertools.pairwise(bounds):
                window, _ = adapt_step_size(kernel, position, end - start)
                is_dense = settings.get("metric") == "dense_e"
                position, kernel = window[-1], create_kernel(_estimate_metric(window, is_dense))
            window, step_size = adapt_step_size(kernel, position, warmup_count - bounds[-1])
            position, warmup_count = window[-1], 0
        positions, step_counts = [], []
        for _ in range(warmup_count + settings["iter_sampling"]):
            position, statistics = kernel.apply_transition(position, step_size)
            positions.append(position)
            step_counts.append(statistics.step_count)
        kept = slice(warmup_count, None, settings.get("thin", 1))
        columns = self._create_columns(np.array(positions[kept]), step_counts[kept], step_size)
        return EngineOutput({k: a[None] for k, a in columns.items()}, "", [kernel.inverse_metric])

    def evaluate_point(self, parameters: Mapping[str, Any], seed: int) -> Variables:
        columns = self._create_columns(self._get_position(parameters)[None], [0], 0)
        return {name: array[0, ...] for name, array in columns.items()}

    def extract_parameters(self, columns: Variables, index: tuple[int, ...]) -> Values:
        return {_POSITION: columns[_POSITION][index]}

    def list_monitored_names(self) -> Collection[str]:
        return self._posterior.parameter_shapes

    def _get_position(self, parameters: Mapping[str, Any]) -> np.ndarray:
        if _POSITION in parameters:
            return np.array(parameters[_POSITION])
        position, outputs = self._posterior.evaluate_parameters(dict(parameters))
        if outputs is None:
            raise FitError("The true parameters have zero density under the model.")
        return position

    def _create_columns(
        self, positions: np.ndarray, step_counts: list[int], step_size: float
    ) -> Variables:
        return self._posterior.compute_outputs(positions) | {
            _POSITION: positions,
            "n_leapfrog__": np.array(step_counts),
            "stepsize__": np.full(len(positions), float(step_size)),
        }


def _estimate_metric(positions: np.ndarray, is_dense: bool) -> np.ndarray:
    """Return the variances, or the covariance with its correlations shrunk towards zero."""
    variances = positions.var(axis=0)
    variances = np.where(np.isfinite(variances) & (variances > 0), variances, 1)
    if not is_dense:
        return variances
    weight = len(positions) / (len(positions) + 5)
    covariance = np.nan_to_num(np.cov(positions.T, bias=True))
    return weight * covariance + (1 - weight) * np.diag(variances)
