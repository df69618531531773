"""Builds the user's PyMC model, binds data to it, and draws from it.

With an independent simulator, the model is built for each data set, as its user would build it.
With none, it is built once and only its observed values change. The draws and the fits then share
one joint distribution, even if the model computes its priors from the outcomes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from pymc.pytensorf import find_rng_nodes, reseed_rngs

from flatrank.backends.ppl.model import PplModel
from flatrank.backends.ppl.program_cache import ProgramCache
from flatrank.backends.pymc.compilation import compile_for_interpreter
from flatrank.backends.pymc.program import ModelProgram, PymcPosterior
from flatrank.backends.python_function import copy_simulated_data
from flatrank.core.config import Study
from flatrank.core.errors import InputError
from flatrank.core.random_streams import draw_seed
from flatrank.core.types import FitError, Values, Variables


class PymcModel(PplModel[PymcPosterior]):
    def __init__(self, study: Study, fixed_data: Values) -> None:
        super().__init__(study, fixed_data)
        self.caches = defaultdict[str, ProgramCache[Any]](ProgramCache)  # by the kind of function

    def create_posterior(self, data: Values) -> PymcPosterior:
        with self.convert_errors():
            if self._study.simulator is None:
                return PymcPosterior(self, self._fixed_program, data)
            model = self._build_model(copy_simulated_data(data, self._fixed_data))
            program = ModelProgram(model, self.caches, lifts_constants=True)
            return PymcPosterior(self, program, program.observed_values)

    def draw_simulation(self, rng: np.random.Generator) -> tuple[Variables, Variables]:
        draw_values, program = self._forward_function, self._fixed_program
        with self.convert_errors(), np.errstate(all="ignore"):
            values = draw_values(draw_seed(rng))
        for name, observed in program.observed_values.items():
            if values[name].shape != observed.shape:
                raise self.create_derivation_error(
                    f"'{name}' has shape {values[name].shape}, but its observed value has "
                    f"{observed.shape}"
                )
        truth = {name: values[name] for name in program.parameter_names}
        return truth, {name: values[name] for name in program.observed_values}

    @contextmanager
    def convert_errors(self) -> Iterator[None]:
        """Turn the libraries' errors about the model or its data into a `FitError`."""
        try:
            yield
        except InputError:
            raise
        except (ValueError, TypeError, IndexError, AssertionError, RuntimeError) as error:
            first_line = str(error).partition("\n")[0]
            raise FitError(
                f"{self.function.label}: {type(error).__name__}: {first_line}"
            ) from error

    def _build_model(self, data: Values) -> pm.Model:
        model = result = self.function(data)
        if type(result).__module__.partition(".")[0] == "bambi" and hasattr(result, "build"):
            result.build()
            model = result.backend.model
        if not isinstance(model, pm.Model):
            raise InputError(
                f"{self.function.label} must return a pymc.Model or a bambi.Model, "
                f"not {result!r:.80}."
            )
        discrete_names = [rv.name for rv in model.free_RVs if np.dtype(rv.dtype).kind != "f"]
        self.check_parameters(model.free_RVs, discrete_names)
        return model

    @cached_property
    def _fixed_model(self) -> pm.Model:
        try:
            return self._build_model(dict(self._fixed_data))
        except FitError as error:
            is_missing = isinstance(error.__cause__, KeyError)
            hint = " `data` must hold the outcomes too, real or as placeholders." * is_missing
            raise InputError(f"The model cannot be built from `data`: {error}.{hint}") from error

    @cached_property
    def _fixed_program(self) -> ModelProgram:
        with self.convert_errors():
            return ModelProgram(self._fixed_model, self.caches, lifts_constants=False)

    @cached_property
    def _forward_function(self) -> Callable[[int], Variables]:
        model = self._fixed_model
        self._check_generative(model)
        variables = model.free_RVs + model.observed_RVs
        names, rngs = [rv.name for rv in variables], find_rng_nodes(variables)
        function = compile_for_interpreter([], variables)

        def draw_values(seed: int) -> Variables:
            reseed_rngs(rngs, seed)
            try:
                return dict(zip(names, map(np.array, function()), strict=True))
            except NotImplementedError as error:
                raise self.create_derivation_error(str(error).partition("\n")[0]) from error

        return draw_values

    def _check_generative(self, model: pm.Model) -> None:
        observed_names = [rv.name for rv in model.observed_RVs]
        for potential in model.potentials:
            raise self.create_derivation_error(f"'{potential.name}' is a Potential")
        if not observed_names:
            raise self.create_derivation_error("it has no observed variable")
        for rv in model.free_RVs:
            if isinstance(rv.owner.op, (pm.Flat, pm.HalfFlat)):
                raise self.create_derivation_error(f"'{rv.name}' has a flat prior")
        self.check_outcome_names(observed_names)
        for name in observed_names:
            if name not in (self._study.outcomes or observed_names):
                raise self.create_derivation_error(f"'{name}' is observed, but not in `outcomes`")
