"""The functions of a built PyMC model. The observed values are among their arguments."""

import math
from collections.abc import Callable, Mapping
from typing import Any
from unittest.mock import patch

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import find_rng_nodes
from pytensor.graph.basic import Variable
from pytensor.graph.replace import graph_replace

from flatrank.backends.ppl.model import MAX_OUTPUT_SIZE, Posterior, PplModel
from flatrank.backends.ppl.program_cache import ProgramCache
from flatrank.backends.pymc import compilation
from flatrank.backends.pymc.template import GraphTemplate, get_leaf_value
from flatrank.core.types import Variables

_JITTER_RADIUS = 1

# A compiled function of some inputs, the observed values and constants, with those constants.
BoundFunction = tuple[Callable[..., Any], tuple[np.ndarray, ...]]


class ModelProgram:
    """`caches` hold each kind of compiled function, for all the models that a worker builds."""

    def __init__(
        self, model: pm.Model, caches: Mapping[str, ProgramCache[Any]], lifts_constants: bool
    ) -> None:
        self._caches, self._lifts_constants = caches, lifts_constants
        self._functions: dict[str, BoundFunction] = {}
        self.parameter_names = [rv.name for rv in model.free_RVs]
        observed = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        self.observed_values = {rv.name: _evaluate_data(value) for rv, value in observed.items()}
        placeholders = {rv: value.type() for rv, value in observed.items()}
        self._observed_inputs = list(placeholders.values())
        with patch.dict(model.rvs_to_values, placeholders):
            outputs = _create_outputs(model, sum(map(np.size, self.observed_values.values())))
        self.output_names = list(outputs)
        point = model.initial_point(random_seed=0)
        initial_values = {value: point[value.name] for value in model.value_vars}
        self.initial_position = np.concatenate(list(map(np.ravel, initial_values.values())))
        self.initial_position = self.initial_position.astype(float)
        position = pt.vector("position", shape=self.initial_position.shape, dtype="float64")
        values = graph_replace(list(outputs.values()), _split_position(position, initial_values))
        self._graphs: dict[str, tuple[Callable[..., Any], list[Variable], list[Variable]]] = {
            "outputs": (compilation.compile_with_numba, [position], values),
            "gradient": (compilation.compile_with_gradient, [position], values[-1:]),
            "nutpie": (compilation.compile_for_nutpie, [position], values[-1:]),
            "position": (compilation.compile_for_interpreter, *_invert_model(model, placeholders)),
        }

    def get_function(self, kind: str) -> BoundFunction:
        """Compile on first use, unless a model with the same structure has done so."""
        if kind not in self._functions:
            compile_function, inputs, outputs = self._graphs[kind]
            template = GraphTemplate(inputs + self._observed_inputs, outputs, self._lifts_constants)
            function = self._caches[kind].get_or_create(
                template.signature, lambda: compile_function(*template.create_graph())
            )
            self._functions[kind] = function, template.arguments
        return self._functions[kind]


class PymcPosterior(Posterior):
    def __init__(self, model: PplModel, program: ModelProgram, observed_values: Variables) -> None:
        self._program = program
        self._observed = [
            np.array(observed_values[name], original.dtype, order="C")
            for name, original in program.observed_values.items()
        ]
        outputs = self._call_function("outputs", program.initial_position)
        shapes = dict(zip(program.output_names, map(np.shape, outputs), strict=True))
        self.parameter_shapes = {name: shapes[name] for name in program.parameter_names}
        self._output_indices = {
            name: index
            for index, (name, shape) in enumerate(shapes.items())
            if name in self.parameter_shapes or model.is_output_kept(name, math.prod(shape))
        }

    def bind_nutpie_model(self) -> Any:
        return self._call_function("nutpie")

    def compute_log_density(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        log_density, gradient = self._call_function("gradient", position)
        return float(log_density), gradient

    def is_valid_start(self, position: np.ndarray) -> bool:
        """nutpie checks the gradient, so a full fit need not compile it twice."""
        return bool(np.isfinite(self._call_function("outputs", position)[-1]))

    def compute_outputs(self, positions: np.ndarray) -> Variables:
        columns: dict[str, list[np.ndarray]] = {name: [] for name in self._output_indices}
        for position in np.array(positions, order="C"):
            outputs = self._call_function("outputs", position)
            for name, index in self._output_indices.items():
                columns[name].append(outputs[index])
        return {name: np.array(rows) for name, rows in columns.items()}

    def unconstrain_parameters(self, parameters: Variables) -> np.ndarray:
        values = [parameters[name] for name in self._program.parameter_names]
        return np.array(self._call_function("position", *values)[0], float)

    def draw_initial_position(self, rng: np.random.Generator) -> np.ndarray:
        centre = self._program.initial_position
        return centre + rng.uniform(-_JITTER_RADIUS, _JITTER_RADIUS, len(centre))

    def _call_function(self, kind: str, *inputs: np.ndarray) -> Any:
        function, constants = self._program.get_function(kind)
        return function(*inputs, *self._observed, *constants)


def _create_outputs(model: pm.Model, observation_count: int) -> dict[str, Variable]:
    """Return each output as a graph of the value variables. `lp__` comes last."""
    variables = model.free_RVs + model.deterministics
    outputs = {
        variable.name: _to_tensor(value)
        for variable, value in zip(variables, model.replace_rvs_by_values(variables), strict=True)
        if not find_rng_nodes([value])  # one that draws random numbers has no true value
    }
    terms = [_to_tensor(term).ravel() for term in model.logp(sum=False)]
    if observed_terms := terms[len(model.free_RVs) : len(model.basic_RVs)]:
        log_lik = pt.concatenate(observed_terms)
        is_pointwise = observation_count <= MAX_OUTPUT_SIZE
        outputs.setdefault("log_lik", log_lik if is_pointwise else log_lik.sum())
    return outputs | {"lp__": pt.add(0, *(term.sum() for term in terms)).astype("float64")}


def _split_position(
    position: Variable, initial_values: dict[Variable, np.ndarray]
) -> dict[Variable, Variable]:
    """Return the part of `position` that replaces each value variable."""
    parts, start = {}, 0
    for variable, value in initial_values.items():
        part = position[start : start + value.size].reshape(value.shape).astype(variable.dtype)
        parts[variable], start = variable.type.filter_variable(part), start + value.size
    return parts


def _invert_model(
    model: pm.Model, placeholders: dict[Variable, Variable]
) -> tuple[list[Variable], list[Variable]]:
    """Return inputs for the constrained parameters, and the graph of their position."""
    inputs, parts = {rv: rv.type() for rv in model.free_RVs}, []
    for rv in model.free_RVs:
        transform = model.rvs_to_transforms[rv]
        parts.append(_to_tensor(transform.forward(rv, *rv.owner.inputs) if transform else rv))
    position = pt.concatenate([part.ravel() for part in parts])
    return list(inputs.values()), graph_replace([position], inputs | placeholders, strict=False)


def _evaluate_data(variable: Variable) -> np.ndarray:
    if variable.owner:
        return variable.eval(mode=compilation.INTERPRETED_MODE)
    return get_leaf_value(variable)


def _to_tensor(variable: Variable) -> Variable:
    return pt.as_tensor(variable, allow_xtensor_conversion=True)
