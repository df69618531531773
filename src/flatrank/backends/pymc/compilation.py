"""The ways to compile a graph. Where it has a position, that is its first input."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph.basic import Variable
from pytensor.graph.replace import graph_replace

INTERPRETED_MODE = "FAST_COMPILE"  # for functions that run once in a simulation

Graph = Sequence[Variable]


def compile_for_interpreter(inputs: Graph, outputs: Graph) -> Callable[..., Any]:
    return compile_graph(inputs, outputs, mode=INTERPRETED_MODE, on_unused_input="ignore")


def compile_with_numba(inputs: Graph, outputs: Graph) -> Callable[..., Any]:
    """Return the bare function, as nutpie does, since PyTensor's wrapper costs more than a call."""
    return compile_graph(inputs, outputs, mode="NUMBA", on_unused_input="ignore").vm.jit_fn


def compile_with_gradient(inputs: Graph, outputs: Graph) -> Callable[..., Any]:
    log_density = rewrite_pregrad(outputs[0])
    return compile_with_numba(inputs, [log_density, pytensor.grad(log_density, inputs[0])])


def compile_for_nutpie(inputs: Graph, outputs: Graph) -> Callable[..., Any]:
    """Return a function from the inputs after the position to a model that nutpie can sample."""
    position, *arguments = inputs
    shared_variables = [
        pytensor.shared(
            np.zeros([1 if size is None else size for size in each.type.shape], each.dtype),
            name=f"argument_{index}",
            shape=each.type.shape,
        )
        for index, each in enumerate(arguments)
    ]
    with pm.Model(model=None) as model:
        replacements = {position: pm.Flat("position", shape=position.type.shape)}
        for argument, variable in zip(arguments, shared_variables, strict=True):
            replacements[argument] = argument.type.filter_variable(variable)
        pm.Potential("log_density", graph_replace(outputs[0], replacements, strict=False))
    compiled = nutpie.compile_pymc_model(model, backend="numba")
    used_names = {variable.name for variable in compiled.shared_var_keys}

    def bind_arguments(*values: np.ndarray) -> Any:
        pairs = zip(shared_variables, values, strict=True)
        return compiled.with_data(**{k.name: value for k, value in pairs if k.name in used_names})

    return bind_arguments
