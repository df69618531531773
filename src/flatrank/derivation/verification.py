"""Runs a generated simulator on the data, to find what depends on sizes, indices and values."""

import math
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special

from flatrank.core.errors import InputError
from flatrank.derivation import runtime
from flatrank.derivation.constraints import has_bounded_support
from flatrank.derivation.model import GenerativeModel
from flatrank.derivation.nodes import Stage
from flatrank.derivation.rows import RowStructure, Values
from flatrank.derivation.runtime import FlatPriorError, RejectionError
from flatrank.derivation.statements import Line
from flatrank.stan.syntax import Location

_FILE_NAME = "<derived simulator>"
_RADII = (0.5, 0.05, 0.005)  # of the initial values, on the unconstrained scale
_ATTEMPT_COUNT = 10
_ADDITIVITY_TOLERANCE = 1e-9


def _create_initial_value(
    rng: np.random.Generator,
    radius: float,
    type_name: str,
    shape: tuple[int, ...],
    lower: Any = -math.inf,
    upper: Any = math.inf,
) -> Any:
    """Return a value that satisfies a parameter's constraint, near the origin of its transform."""
    free = rng.uniform(-radius, radius, shape)
    if 0 in shape:
        return free
    match type_name:
        case "ordered" | "positive_ordered":
            return np.exp(free).cumsum(-1)
        case "simplex" | "row_stochastic_matrix" | "column_stochastic_matrix":
            return special.softmax(free, -2 if type_name.startswith("column") else -1)
        case "unit_vector":
            return free / np.linalg.norm(free, axis=-1, keepdims=True)
        case "sum_to_zero_vector" | "sum_to_zero_matrix":
            free = free - free.mean(-1, keepdims=True)
            return free - free.mean(-2, keepdims=True) if type_name.endswith("matrix") else free
        case "cov_matrix" | "corr_matrix" | "cholesky_factor_cov" | "cholesky_factor_corr":
            factor = np.tril(free, -1) + np.eye(shape[-2], shape[-1])
            factor /= np.linalg.norm(factor, axis=-1, keepdims=True)
            return factor @ factor.swapaxes(-1, -2) if type_name.endswith("matrix") else factor
    between = lower + (upper - lower) * special.expit(free)
    above = np.where(np.isfinite(upper), between, lower + np.exp(free))
    below = np.where(np.isfinite(upper), upper - np.exp(free), free)
    return np.where(np.isfinite(lower), above, below)[()]


class Verifier:
    """Adds each failure of the generated functions to the problems of `model`."""

    def __init__(self, model: GenerativeModel, lines: list[Line], data: Values) -> None:
        self._model, self._lines, self._data = model, lines, data
        self._rng = np.random.default_rng(0)
        self._module: dict[str, Any] = {}
        self.flat_names: set[str] = set()
        exec(compile("\n".join(line.text for line in lines), _FILE_NAME, "exec"), self._module)

    def verify_stages(self, rows: RowStructure) -> None:
        if "create_initial_values" not in self._module:
            return  # a declaration has no translation, which is already a problem
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            with self._record_failure(Stage.PRIOR):
                self._verify_prior()
            if not self._has_problem(Stage.OBSERVE):
                with self._record_failure(Stage.OBSERVE):
                    self._verify_observe()
            if not (self._has_problem(Stage.OBSERVE, Stage.PRIOR) or self.flat_names):
                with self._record_failure(Stage.PRIOR):
                    self._verify_draw()
            if not self._has_problem(Stage.OBSERVE, Stage.ROWS):
                with self._record_failure(Stage.ROWS):
                    self._verify_rows(rows)

    def _get_default_location(self) -> Location:
        context, outcomes = self._model.context, self._model.outcomes
        return (context.inputs[outcomes[0]].type if outcomes else context.program.tree).location

    def _has_problem(self, *stages: Stage) -> bool:
        return any(problem.stage in stages for problem in self._model.problems)

    @contextmanager
    def _record_failure(self, stage: Stage) -> Iterator[None]:
        """Record any exception as a problem, at the Stan line that execution had reached."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            location = self._get_default_location()
            for source in (error, error.__cause__ or error):
                for frame, number in traceback.walk_tb(source.__traceback__):
                    if frame.f_code.co_filename == _FILE_NAME:
                        location = self._lines[number - 1].location or location
            cause = str(error)
            if isinstance(error, FlatPriorError) and error.name in self._model.outcomes:
                cause = (
                    f"an element of '{error.name}' has no distribution, and no value in the data"
                )
            elif not isinstance(error, runtime.DensityError | RejectionError):
                cause = f"the statement fails on these data ({type(error).__name__}: {error})"
            # After a static problem, a failure may only be its consequence.
            if not self._has_problem(stage):
                self._model.add_problem(stage, location, cause)

    def _create_parameters(self, radius: float) -> dict[str, Any]:
        create_value = partial(_create_initial_value, self._rng, radius)
        return self._module["create_initial_values"](create_value, self._data)

    def _verify_prior(self) -> None:
        """Run `prior` with initial values for the flat priors, and record their names."""
        values, flat_names = self._create_parameters(_RADII[0]), self.flat_names

        def substitute_value(name: str, shape: tuple[int, ...]) -> Any:
            if 0 not in shape:
                flat_names.add(name)
            return values[name]

        class SubstitutingArray(runtime.RandomArray):
            def fill_uncovered_elements(self) -> None:
                if self.default is None and not self.is_covered.all():
                    self.default = substitute_value(self.name, self.values.shape)
                super().fill_uncovered_elements()

        overrides = {"require_prior": substitute_value, "RandomArray": SubstitutingArray}
        self._module["stan"] = SimpleNamespace(**vars(runtime) | overrides)
        for name in self._model.parameters:
            declared = self._model.context.inputs[name].type
            if not self._model.draws[name] and not has_bounded_support(declared):
                substitute_value(name, np.shape(values[name]))
        try:
            self._module["prior"](self._rng, self._data)
        finally:
            self._module["stan"] = runtime

    def _simulate_outcomes(self, radius: float) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return parameters that the program accepts, and the data drawn from them."""
        for attempt in range(2 * _ATTEMPT_COUNT):
            can_use_prior = not self.flat_names and not self._has_problem(Stage.PRIOR)
            if attempt >= _ATTEMPT_COUNT and can_use_prior:
                truth = self._module["prior"](self._rng, self._data)
            else:
                truth = self._create_parameters(radius * 0.7**attempt)
            state = self._rng.bit_generator.state
            try:
                outcomes = self._module["observe"](self._rng, truth, self._data)
            except RejectionError as error:
                last_error = error
                continue
            if state == self._rng.bit_generator.state:
                raise runtime.DensityError("with these data, no statement draws an outcome")
            return truth, {**self._data, **outcomes}
        raise last_error

    def _verify_observe(self) -> None:
        self._simulate_outcomes(_RADII[0])

    def _verify_draw(self) -> None:
        """Require one joint draw. A vague prior can make any single draw fail numerically."""
        for attempt in range(3):
            try:
                self._module["draw"](self._rng, self._data)
                return
            except runtime.DensityError as error:
                if attempt == 2 or isinstance(error.__cause__, RejectionError):
                    raise

    def _verify_rows(self, rows: RowStructure) -> None:
        """Require the log density of joined rows to be the sum over the two sets of rows."""
        score_rows, rng = self._module["score_rows"], self._rng
        comparison_count = 0
        for radius in _RADII:
            truth, observed = self._simulate_outcomes(radius)
            try:
                row_parameters = self._module["draw_row_parameters"](rng, truth, observed)
                replicate = self._module["observe"](rng, truth | row_parameters, observed)
            except RejectionError:
                continue
            first = score_rows(truth, observed)
            second = score_rows(truth | row_parameters, observed | replicate)
            if not math.isfinite(first + second):
                continue
            joined = score_rows(
                rows.join_parameters(truth, row_parameters), rows.join_data(observed, replicate)
            )
            comparison_count += 1
            if not abs(joined - first - second) <= _ADDITIVITY_TOLERANCE * (
                abs(first) + abs(second)
            ):
                break
        else:
            if comparison_count:
                return
        name = next(name for name in self._model.outcomes if name in rows.data_axes)
        cause = (
            f"the rows of '{name}' are not independent given the parameters and their predictors"
        )
        self._model.add_problem(Stage.ROWS, self._model.draws[name][0].statement.location, cause)
