"""A library's model as a log density of one unconstrained vector, which is called a position."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from flatrank.core.config import Study
from flatrank.core.errors import InputError, suggest_alternative
from flatrank.core.types import FitError, Values, Variables
from flatrank.core.user_functions import UserFunction
from flatrank.core.variables import get_root_name, to_variables

MAX_OUTPUT_SIZE = 1000  # of a deterministic that `quantities` does not list, and of `log_lik`
_MAX_INITIALIZATION_COUNT = 100


class Posterior(ABC):
    """A model with its data."""

    parameter_shapes: Mapping[str, tuple[int, ...]]  # on the constrained scale

    @abstractmethod
    def compute_log_density(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log density with its Jacobian term, and its gradient."""

    @abstractmethod
    def compute_outputs(self, positions: np.ndarray) -> Variables:
        """Return parameters, deterministics, `log_lik` and `lp__`, with a row for each position."""

    @abstractmethod
    def unconstrain_parameters(self, parameters: Variables) -> np.ndarray:
        """Return the position of `parameters`. It is arbitrary if they violate a constraint."""

    @abstractmethod
    def draw_initial_position(self, rng: np.random.Generator) -> np.ndarray:
        """Draw from the library's default distribution of initial values."""

    def is_valid_start(self, position: np.ndarray) -> bool:
        return bool(np.isfinite(np.append(*self.compute_log_density(position))).all())

    def find_initial_position(self, rng: np.random.Generator) -> np.ndarray:
        for _ in range(_MAX_INITIALIZATION_COUNT):
            position = self.draw_initial_position(rng)
            if self.is_valid_start(position):
                return position
        raise FitError(
            f"The log density or its gradient is not finite at {_MAX_INITIALIZATION_COUNT} "
            "initial values. Check that the data are in the support of their distributions."
        )

    def select_parameters(self, truth: Mapping[str, Any]) -> Variables | None:
        """Return the parameters in `truth` in the model's shapes, or None if it lacks any."""
        shapes = self.parameter_shapes
        if not shapes.keys() <= truth.keys():
            return None
        parameters = to_variables({name: truth[name] for name in shapes}, "The simulator's truth")
        for name, array in parameters.items():
            if array.shape != shapes[name] and not array.size == np.prod(shapes[name]) <= 1:
                raise InputError(
                    f"'{name}' has shape {array.shape} in the truth, but {shapes[name]} in the "
                    "model."
                )
        return {name: a.reshape(shapes[name]).astype(float) for name, a in parameters.items()}

    def evaluate_parameters(self, parameters: Variables) -> tuple[np.ndarray, Variables | None]:
        """Return the position of `parameters`, and its outputs unless their density is zero."""
        with np.errstate(all="ignore"):
            position = self.unconstrain_parameters(parameters)
        outputs = {name: a[0, ...] for name, a in self.compute_outputs(position[None]).items()}
        # A transform can map an invalid value, such as an unnormalised simplex, to a valid one.
        is_inverse = all(np.allclose(outputs[k], a, atol=1e-6) for k, a in parameters.items())
        return position, outputs if is_inverse and np.isfinite(outputs["lp__"]) else None


PosteriorType = TypeVar("PosteriorType", bound=Posterior)


class PplModel(ABC, Generic[PosteriorType]):
    """The user's model function, and the programs that have been compiled from it."""

    def __init__(self, study: Study, fixed_data: Values) -> None:
        self.function = UserFunction(study.model)
        self._study, self._fixed_data = study, fixed_data
        self._requested_roots = set(map(get_root_name, study.quantities or ()))
        self._last_binding: tuple[Values, PosteriorType] | None = None

    @abstractmethod
    def create_posterior(self, data: Values) -> PosteriorType:
        """Raise `FitError` if the model rejects `data`, and `InputError` if it is unsupported."""

    @abstractmethod
    def draw_simulation(self, rng: np.random.Generator) -> tuple[Variables, Variables]:
        """Return parameters and outcomes. Raise `InputError` if the model is not generative."""

    def get_posterior(self, data: Values) -> PosteriorType:
        """Like `create_posterior`, but reuses the last result if `data` hold the same objects."""
        if self._last_binding:
            last_data, posterior = self._last_binding
            if last_data.keys() == data.keys() and all(last_data[k] is data[k] for k in data):
                return posterior
        self._last_binding = dict(data), self.create_posterior(data)
        return self._last_binding[1]

    def is_output_kept(self, name: str, size: int) -> bool:
        """Whether the deterministic `name`, with `size` elements, is among the outputs."""
        return size <= MAX_OUTPUT_SIZE or get_root_name(name) in self._requested_roots

    def check_parameters(self, names: Collection[str], discrete_names: Collection[str]) -> None:
        label = self.function.label
        if discrete_names:
            raise InputError(
                f"{label}: NUTS cannot sample the discrete parameter '{min(discrete_names)}'. "
                "Sum it out, or fit the model in a function with `backend: python`."
            )
        if not names:
            raise InputError(f"{label} has no parameters, so there is nothing to rank.")

    def check_outcome_names(self, valid_names: Collection[str]) -> None:
        for name in self._study.outcomes or ():
            if name not in valid_names:
                raise InputError(
                    f"outcomes: '{name}' is not observed in {self.function.label}, whose outcomes "
                    f"are {', '.join(valid_names)}.{suggest_alternative(name, valid_names)}"
                )

    def create_derivation_error(self, cause: str) -> InputError:
        return InputError(
            f"No simulator can be derived from {self.function.label}: {cause.rstrip('.')}. "
            "Change the model, or give a `simulator`."
        )
