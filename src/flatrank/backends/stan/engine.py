"""The interface of a Stan engine, which runs one program on one data set at a time."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from flatrank.backends.engine import Engine, LabelSwap
from flatrank.backends.stan import symmetries
from flatrank.core.types import Values, Variables
from flatrank.core.variables import get_root_name, nest_variables
from flatrank.stan.program import StanProgram

MAX_MESSAGE_LENGTH = 600
# One transition with a step too small to move, whose output is that at the initial values.
EVALUATION_SETTINGS = {
    "method": "nuts",
    "iter_warmup": 0,
    "iter_sampling": 1,
    "adapt_engaged": False,
    "step_size": 1e-300,
    "max_treedepth": 1,
}


class StanEngine(Engine):
    program: StanProgram

    @abstractmethod
    def compute_gradient(self, parameters: Mapping[str, Any]) -> np.ndarray:
        """Return the gradient of the log density on the unconstrained scale, at `parameters`."""

    @abstractmethod
    def compute_log_densities(self, points: np.ndarray) -> np.ndarray:
        """Return the log density, Jacobian included, at each row of unconstrained `points`.

        It is minus infinity where the program rejects a point.
        """

    def compute_constant_log_density(self) -> float:
        """For a rewritten program whose only parameter is the unused one that rewriting added."""
        return float(self.compute_log_densities(np.zeros((1, 1)))[0])

    def evaluate_point(self, parameters: Mapping[str, Any], seed: int) -> Variables:
        """Return every output, `lp__` included, at the constrained values `parameters`."""
        output = self.run_method(EVALUATION_SETTINGS, [parameters], seed)
        return {name: array[0, 0, ...] for name, array in output.columns.items()}

    def extract_parameters(self, columns: Variables, index: tuple[int, ...]) -> Values:
        declared = self.program.parameters
        draw = {k: np.asarray(a[index]) for k, a in columns.items() if get_root_name(k) in declared}
        # A variable of size 0 has no column.
        return {name: [] for name in declared} | nest_variables(draw)

    def list_monitored_names(self) -> Collection[str]:
        return {*self.program.parameters, *self.program.transformed_parameters}

    def list_label_swaps(self, parameters: Values) -> list[LabelSwap]:
        return symmetries.list_label_swaps(self.program, parameters)

    def swap_labels(self, parameters: Values, swap: LabelSwap, labels: tuple[int, int]) -> Values:
        return symmetries.swap_labels(self.program, parameters, swap, labels)
