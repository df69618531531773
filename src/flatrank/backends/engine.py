"""The interface of an engine, which runs one model on one data set at a time."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from flatrank.core.types import Values, Variables

# None for the engine's default, a radius on the unconstrained scale, or values for each chain.
Inits = float | Sequence[Mapping[str, Any]] | None


@dataclass(frozen=True)
class EngineOutput:
    columns: Variables  # each of shape (chain, draw, ...), with `lp__` and the other statistics
    log: str = ""
    # After NUTS, each chain's inverse metric as a vector or a matrix. Empty for `unit_e`.
    inverse_metrics: Sequence[np.ndarray] = ()
    # With the setting `save_unconstrained`: the draws of shape (chain, draw, coordinate).
    unconstrained: np.ndarray | None = None


@dataclass(frozen=True)
class LabelSwap:
    """Exchanges two indices along each parameter's axis of size `label_count`.

    With `flips_weights`, a parameter w in (0, 1) that has no such axis becomes 1 - w.
    """

    label_count: int
    flips_weights: bool


class Engine(ABC):
    """Methods raise `FitError` if one simulation fails, and `InputError` if all of them would."""

    @abstractmethod
    def bind_data(self, data: Values) -> None:
        """Use `data` in the calls that follow."""

    @abstractmethod
    def run_method(
        self, settings: Mapping[str, Any], inits: Inits, seed: int, draw_count: int = 0
    ) -> EngineOutput:
        """Run `settings["method"]`. An approximate method returns `draw_count` draws.

        For NUTS, `settings["inverse_metrics"]` may hold the initial metric of each chain.
        """

    @abstractmethod
    def evaluate_point(self, parameters: Mapping[str, Any], seed: int) -> Variables:
        """Return every output, `lp__` included, at `parameters`, in the form that `inits` takes."""

    @abstractmethod
    def extract_parameters(self, columns: Variables, index: tuple[int, ...]) -> Values:
        """Return the parameters of the draw at `index`, in the form that `inits` takes."""

    @abstractmethod
    def list_monitored_names(self) -> Collection[str]:
        """Return the outputs, other than `lp__`, whose mixing a tuned kernel must achieve."""

    def list_label_swaps(self, parameters: Values) -> list[LabelSwap]:
        """Return the swaps that apply to parameters shaped like `parameters`."""
        return []

    def swap_labels(self, parameters: Values, swap: LabelSwap, labels: tuple[int, int]) -> Values:
        """Apply `swap`, which is a result of `list_label_swaps`."""
        raise NotImplementedError
