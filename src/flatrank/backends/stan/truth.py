"""The true values that a Stan program computes from the true parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from flatrank.backends.base import PosteriorSample
from flatrank.backends.stan.engine import StanEngine
from flatrank.core.errors import InputError
from flatrank.core.types import JOINT_NAMES, EngineLimitError, FitError, Values, Variables
from flatrank.core.variables import get_root_name, to_variables
from flatrank.stan.constraints import project_onto_constraints
from flatrank.stan.program import StanProgram


def select_true_parameters(
    program: StanProgram, truth: Mapping[str, Any], draws: Variables
) -> Values | None:
    """Return the true parameters as an engine takes them, or None if `truth` lacks any.

    `draws` give the shapes. Raise `InputError` for a value of the wrong shape or type.
    """
    parameters = {name: value for name, value in truth.items() if name in program.parameters}
    for name, array in to_variables(parameters, "The simulator's truth").items():
        shape = draws[name].shape[2:] if name in draws else array.shape
        if array.shape != shape and not array.size == np.prod(shape) <= 1:
            declaration = program.parameters[get_root_name(name)]
            raise InputError(
                f"'{name}' has shape {array.shape} in the truth, but {shape} in the model "
                f"({declaration.file.name}, line {declaration.line}: `{declaration.text}`)."
            )
    parameters = project_onto_constraints(parameters, program.parameters)
    sampled_names = set(map(get_root_name, draws)) & program.parameters.keys()
    if not sampled_names <= parameters.keys():
        return None
    return {name: [] for name in program.parameters} | parameters


def compute_derived_truth(
    engine: StanEngine, truth: Mapping[str, Any], sample: PosteriorSample
) -> Variables:
    """Return the true transformed parameters, `log_lik` and `lp__` that `truth` lacks."""
    program = engine.program
    parameters = select_true_parameters(program, truth, sample.draws)
    derived_roots = {*program.transformed_parameters, *JOINT_NAMES} - truth.keys()
    derived_names = [name for name in sample.draws if get_root_name(name) in derived_roots]
    if parameters is None or not derived_names:
        return {}
    # CmdStan 2.39 permutes the initial values of these, and so would evaluate another point.
    tuple_arrays = {
        name: parameters[name]
        for name, declaration in program.parameters.items()
        if declaration.base_type == "tuple" and declaration.dimension_count > 1
    }
    try:
        values = engine.evaluate_point(parameters, sample.seed)
    except EngineLimitError:
        raise
    except FitError:
        # The truth has zero density under the model. That is evidence, so it is ranked.
        return {
            name: np.full(sample.draws[name].shape[2:], -np.inf if name == "lp__" else np.nan)
            for name in ([] if tuple_arrays else derived_names)
        }
    expected = to_variables(tuple_arrays, "The simulator's truth")
    if not all(np.allclose(values[name], array) for name, array in expected.items() if array.size):
        return {}
    return {name: np.asarray(values[name]) for name in derived_names}
