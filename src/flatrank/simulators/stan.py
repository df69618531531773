"""A simulator that is a Stan program."""

from collections.abc import Collection

import numpy as np

from flatrank.backends.stan.engine import StanEngine
from flatrank.core.random_streams import draw_seed
from flatrank.core.types import FitError, Values
from flatrank.core.variables import nest_variables, to_numeric_array
from flatrank.stan.coercion import coerce_to_declared_types


class StanSimulator:
    """The program's outputs in `data_names` are simulated data, and the others are true values."""

    def __init__(self, engine: StanEngine, fixed_data: Values, data_names: Collection[str]) -> None:
        self._engine, self._data_names = engine, data_names
        self._fixed_data = fixed_data
        program = engine.program
        self._outputs = (
            program.parameters | program.transformed_parameters | program.generated_quantities
        )
        # A prior that is written as a model block has to be sampled. The last draw is kept.
        warmup_count, draw_count = (500, 100) if program.parameters else (0, 1)
        self._settings = {
            "method": "nuts",
            "iter_warmup": warmup_count,
            "iter_sampling": draw_count,
        }

    def simulate(self, rng: np.random.Generator, index: int) -> tuple[Values, Values]:
        self._engine.bind_data(self._fixed_data)
        columns = self._engine.run_method(self._settings, None, draw_seed(rng)).columns
        last_draw = nest_variables({name: array[0, -1, ...] for name, array in columns.items()})
        # A variable of size 0 has no column.
        outputs = {name: last_draw.get(name, []) for name in self._outputs}
        if nan_names := self._list_failed_outputs(last_draw):
            raise FitError(
                f"{self._engine.program.files[0].name} gave no value for {', '.join(nan_names)}: "
                "a function raised an error, as an `_rng` does when a count would overflow."
            )
        truth = coerce_to_declared_types(outputs, self._outputs)
        data = {name: truth.pop(name) for name in self._data_names if name in truth}
        return truth, data

    def _list_failed_outputs(self, draw: Values) -> list[str]:
        """Return the outputs that are NaN because of an error: all of them, or any integer."""
        arrays = {name: to_numeric_array(draw[name]) for name in self._outputs if name in draw}
        nan_names = [name for name, a in arrays.items() if a is not None and np.isnan(a).all()]
        has_integer = any(self._outputs[name].base_type == "int" for name in nan_names)
        return nan_names if has_integer or len(nan_names) == len(arrays) else []
