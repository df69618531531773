"""Compares a simulator's true parameters with draws from the prior that a program states.

With much data, a wrong prior hardly moves the posterior, so no rank test can find it.
"""

from collections.abc import Callable, Sequence

import numpy as np

from flatrank.core.errors import InputError
from flatrank.core.types import Values
from flatrank.core.variables import flatten_variables, to_variables
from flatrank.derivation.nodes import Stage
from flatrank.derivation.simulator import derive_simulator
from flatrank.stan.program import StanProgram
from flatrank.stats.pairs import run_paired_test

MAX_ELEMENT_COUNT = 2000
_DECIMAL_COUNT = 5  # so that rounding errors in a constant element are ties


def find_prior_differences(
    program: StanProgram,
    fixed_data: Values,
    simulations: Sequence[tuple[Values, Values]],
    level: float,
    rng: np.random.Generator,
) -> list[str] | None:
    """Return the parameters whose priors differ, worst first, or None if none can be derived.

    Each of `simulations` is a truth and its data. `level` is the false alarm probability.
    """
    try:
        derived = derive_simulator(program, fixed_data | simulations[0][1])
    except InputError:
        return None
    # A term for an outcome that is not simulated belongs to the prior of the simulator's truths.
    has_fixed_outcome = not simulations[0][1].keys() >= set(derived.outcomes)
    if has_fixed_outcome or derived.list_problems(Stage.PRIOR, Stage.OBSERVE):
        return None
    if derived.flat_parameters:
        return list(derived.flat_parameters)
    module = derived.load_module()

    def list_differences(draw_parameters: Callable[[Values], Values]) -> list[str]:
        names, true_values = _stack_parameters([truth for truth, _ in simulations], program)
        draws = [draw_parameters(fixed_data | data) for _, data in simulations]
        p_values = run_paired_test(true_values, _stack_parameters(draws, program)[1])
        return [names[index] for index in p_values.argsort() if p_values[index] <= level]

    try:
        # `draw` is slower than `prior`, but also allows for the outcomes that the program rejects.
        return list_differences(lambda data: module.prior(rng, data)) and list_differences(
            lambda data: module.draw(rng, data)[0]
        )
    except (ValueError, LookupError):  # the derivation does not hold for some simulation's data
        return None


def _stack_parameters(rows: Sequence[Values], program: StanProgram) -> tuple[list[str], np.ndarray]:
    """Return evenly spaced elements' names, and their values with shape (element, row)."""
    variables = [to_variables({k: row[k] for k in program.parameters}, "The truth") for row in rows]
    names, _ = flatten_variables(variables[0])
    selection = slice(None, None, max(1, -(-len(names) // MAX_ELEMENT_COUNT)))
    columns = [flatten_variables(each)[1][selection] for each in variables]
    return list(names[selection]), np.column_stack(columns).round(_DECIMAL_COUNT)
