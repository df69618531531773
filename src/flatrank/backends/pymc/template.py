"""Splits a PyTensor graph into its structure and its constants.

A model holds its data, and whatever it computes from them, as constants. Two graphs with equal
signatures differ only in the constants that are lifted to arguments, so one compiled function
evaluates both exactly. What is lifted depends on one graph alone, and so no result depends on
which data sets a job has seen.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import toposort

# PyTensor's rewrites for speed and numerical stability match these, as in log(1 + exp(x)).
_STRUCTURAL_MAGNITUDES = (0, 0.5, 1, 2, np.inf)


class GraphTemplate:
    """With `lifts_constants` false, shared variables become constants and nothing is lifted."""

    def __init__(
        self, inputs: Sequence[Variable], outputs: Sequence[Variable], lifts_constants: bool
    ) -> None:
        self._inputs, self._outputs, self._lifts_constants = inputs, outputs, lifts_constants
        self._lifted: dict[Variable, np.ndarray] = {}
        self._frozen: dict[Variable, Variable] = {}
        self._indices = {variable: index for index, variable in enumerate(inputs)}
        self._entries: list[Hashable] = [variable.type for variable in inputs]
        for node in toposort(outputs):
            input_indices = tuple(map(self._get_index, node.inputs))
            # The equality of a user's own Op may ignore data that it holds.
            is_library_op = type(node.op).__module__.partition(".")[0] in ("pytensor", "pymc")
            identity = None if is_library_op else id(node.op)
            for output in node.outputs:
                self._indices[output] = len(self._entries)
                self._entries.append((node.op, identity, input_indices, output.index, output.type))
        output_indices = tuple(map(self._get_index, outputs))
        self.signature: Hashable = tuple(self._entries), output_indices
        self.arguments = tuple(self._lifted.values())

    def create_graph(self) -> tuple[list[Variable], list[Variable]]:
        """Return inputs and outputs. The inputs end with one for each of `arguments`."""
        placeholders = {variable: variable.type() for variable in self._lifted}
        replacements = placeholders | self._frozen
        outputs = graph_replace(self._outputs, replacements) if replacements else self._outputs
        return [*self._inputs, *placeholders.values()], list(outputs)

    def _get_index(self, variable: Variable) -> int:
        if variable not in self._indices:
            self._indices[variable] = len(self._entries)
            self._entries.append(self._describe_leaf(variable))
        return self._indices[variable]

    def _describe_leaf(self, leaf: Variable) -> Hashable:
        value = get_leaf_value(leaf)
        if self._lifts_constants and _is_liftable(value):
            self._lifted[leaf] = np.array(value, order="C")
            return leaf.type, value.shape
        if isinstance(leaf, SharedVariable):
            self._frozen[leaf] = leaf.type.make_constant(value)
        if isinstance(value, np.ndarray):
            return leaf.type, value.shape, value.tobytes()
        return self._frozen.get(leaf, leaf).signature()


def get_leaf_value(leaf: Variable) -> Any:
    return leaf.data if isinstance(leaf, Constant) else leaf.get_value()


def _is_liftable(value: Any) -> bool:
    """A single integer is not lifted, since it may be a size, an axis or an exponent."""
    if not isinstance(value, np.ndarray):
        return False
    if value.size != 1:
        return value.size > 1
    return value.dtype.kind == "f" and abs(value.item()) not in _STRUCTURAL_MAGNITUDES
