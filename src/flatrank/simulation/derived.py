"""Quantities that the user's function computes from the truth and from each draw."""

import numpy as np

from flatrank.core.errors import InputError
from flatrank.core.types import Values, Variables
from flatrank.core.user_functions import UserFunction
from flatrank.core.variables import get_root_name, nest_variables, to_variables


def add_derived_quantities(
    function: UserFunction, truth: Variables, draws: Variables, data: Values
) -> tuple[Variables, Variables]:
    """Return `truth` and `draws`, each with the outputs of `function(values, data)` added."""
    derived_truth = to_variables(
        function.call_for_dict(nest_variables(truth), data), function.label
    )
    chain_count, draw_count = next(iter(draws.values())).shape[:2]
    pooled = [array.reshape(chain_count * draw_count, *array.shape[2:]) for array in draws.values()]
    has_tuples = any(name != get_root_name(name) for name in draws)
    results = []
    for draw in zip(*pooled, strict=True):
        values = dict(zip(draws, draw, strict=True))
        results.append(
            function.call_for_dict(nest_variables(values) if has_tuples else values, data)
        )
    if derived_truth.keys() != results[0].keys():
        results = [to_variables(result, function.label) for result in results]
    derived_draws = {}
    for name in derived_truth:
        try:
            stacked = np.array([result[name] for result in results])
        except (KeyError, ValueError) as error:
            raise InputError(
                f"{function.label} must give '{name}', in one shape, for the truth and every draw."
            ) from error
        derived_draws[name] = stacked.reshape(chain_count, draw_count, *stacked.shape[1:])
    return truth | derived_truth, draws | derived_draws
