"""Binds data to a NumPyro model, and compiles it once for all data of the same shapes."""

import inspect
import pickle
from functools import cached_property, partial

import numpy as np

from flatrank.backends.numpyro.program import NumpyroPosterior, Program
from flatrank.backends.numpyro.simulation import ForwardSampler
from flatrank.backends.ppl.model import PplModel
from flatrank.backends.ppl.program_cache import ProgramCache
from flatrank.core.config import Study
from flatrank.core.errors import InputError, suggest_alternative
from flatrank.core.types import FitError, Values, Variables
from flatrank.core.variables import get_root_name, to_numeric_array


class NumpyroModel(PplModel[NumpyroPosterior]):
    def __init__(self, study: Study, fixed_data: Values) -> None:
        super().__init__(study, fixed_data)
        parameters = inspect.signature(self.function.function).parameters.values()
        self._takes_any_keyword = any(each.kind is each.VAR_KEYWORD for each in parameters)
        self._defaults = {
            each.name: each.default
            for each in parameters
            if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        }
        self._programs = ProgramCache[Program | FitError]()

    def create_posterior(self, data: Values) -> NumpyroPosterior:
        keywords = self._select_keywords(data)
        simulated = {k: v for k, v in keywords.items() if v is not self._fixed_data.get(k)}
        arrays = {k: a for k, v in simulated.items() if (a := to_numeric_array(v)) is not None}
        arrays = {k: a.astype(float) if a.dtype.kind == "f" else a for k, a in arrays.items()}
        # A model may use a simulated integer as a size, or pass simulated data to NumPy. A traced
        # value allows neither, so such data become constants, and each value needs a compilation.
        non_sizes = {k: a for k, a in arrays.items() if a.ndim or a.dtype.kind == "f"}
        for arguments in arrays, non_sizes, {}:
            constants = {k: v for k, v in keywords.items() if k not in arguments}
            key = (
                tuple((name, array.shape, array.dtype) for name, array in arguments.items()),
                pickle.dumps({k: v for k, v in simulated.items() if k not in arguments}),
            )
            create = partial(self._create_program, constants, arguments)
            if isinstance(program := self._programs.get_or_create(key, create), Program):
                return NumpyroPosterior(program, arguments)
            error = program
        raise error.with_traceback(None)

    def draw_simulation(self, rng: np.random.Generator) -> tuple[Variables, Variables]:
        return self._forward_sampler.draw_simulation(rng)

    @cached_property
    def _forward_sampler(self) -> ForwardSampler:
        keywords = self._select_keywords(self._fixed_data)
        absent_names = [
            name
            for name, default in self._defaults.items()
            if name not in keywords and (default is None or default is inspect.Parameter.empty)
        ]
        return ForwardSampler(self, keywords, absent_names, self._study.outcomes)

    def _create_program(self, constants: Values, arguments: Variables) -> Program | FitError:
        """An error is returned and not raised, so that it is cached."""
        try:
            program = Program(self, constants, arguments)
        except FitError as error:
            return error
        except InputError:
            raise
        except (TypeError, ValueError, NotImplementedError) as error:
            return FitError(f"{self.function.label}: {type(error).__name__}: {error}")
        if not any(site.is_observed for site in program.sites.values()):
            raise InputError(
                f"{self.function.label} observes no data: no site gets `obs=` from the keywords "
                f"{', '.join(constants | arguments) or '(none)'}."
            )
        return program

    def _select_keywords(self, data: Values) -> Values:
        """Drop what the model does not take. A simulated array is more likely misspelled."""
        if self._takes_any_keyword:
            return data
        unused_roots = set(map(get_root_name, self._study.unused_data))
        for name in sorted(data.keys() - self._defaults.keys() - unused_roots):
            is_size = isinstance(data[name], int | np.integer)
            if data[name] is not self._fixed_data.get(name) and not is_size:
                raise InputError(
                    f"The simulator returns '{name}', but {self.function.label} has no such "
                    f"keyword.{suggest_alternative(name, self._defaults)} If the model is meant "
                    "not to read it, list it under `unused_data`."
                )
        return {name: value for name, value in data.items() if name in self._defaults}
