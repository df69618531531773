"""The compiled functions of a NumPyro model. Simulated data are their `arguments`."""

import math
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer import util

from flatrank.backends.numpyro.sites import SiteSummary, summarize_sites
from flatrank.backends.ppl.model import MAX_OUTPUT_SIZE, Posterior, PplModel
from flatrank.core.types import Values, Variables

_OUTPUT_CHUNK_SIZE = 128  # positions per call, so that no chain length needs a compilation
_INITIAL_RADIUS = 2


class Program:
    """`constants` are part of the program, and `arguments` give the shapes of its inputs."""

    def __init__(self, model: PplModel, constants: Values, arguments: Variables) -> None:
        self._model, self._function, self._constants = model, model.function, constants
        self.sites: dict[str, SiteSummary] = {}
        jax.eval_shape(
            lambda traced: self.sites.update(summarize_sites(self._function, constants | traced)),
            arguments,
        )
        latent = {name: site for name, site in self.sites.items() if not site.is_observed}
        self.parameter_shapes = {name: site.shape for name, site in latent.items()}
        self._unconstrained_shapes = {
            name: site.unconstrained_shape
            for name, site in latent.items()
            if site.unconstrained_shape is not None
        }
        model.check_parameters(latent, latent.keys() - self._unconstrained_shapes.keys())
        self.dimension = sum(map(math.prod, self._unconstrained_shapes.values()))
        self.compute_potential_and_gradient = jax.jit(jax.value_and_grad(self.compute_potential))
        self.compute_outputs = jax.jit(jax.vmap(self._compute_outputs, (0, None)))
        self.unconstrain_parameters = jax.jit(self._unconstrain_parameters)
        # This raises any error of the model now. JAX reuses the trace in the first call.
        self.compute_potential_and_gradient.trace(np.zeros(self.dimension), arguments)
        self.chain_functions: tuple[Callable[..., Any], ...] = ()  # set by the sampler

    def compute_potential(self, position: Any, arguments: Values) -> Any:
        keywords = self._constants | arguments
        return util.potential_energy(self._function, (), keywords, self._split_position(position))

    def _split_position(self, position: Any) -> Values:
        shapes = self._unconstrained_shapes
        parts = jnp.split(position, np.cumsum(list(map(math.prod, shapes.values())))[:-1])
        return {name: x.reshape(shapes[name]) for name, x in zip(shapes, parts, strict=True)}

    def _compute_outputs(self, position: Any, arguments: Values) -> Values:
        call = self._function, (), self._constants | arguments
        values = util.constrain_fn(*call, self._split_position(position), return_deterministic=True)
        parameters = {name: values[name] for name in self.parameter_shapes}
        outputs = OrderedDict(parameters)  # JAX sorts the keys of a plain dict
        for name, value in values.items():
            if isinstance(value, jax.Array) and self._model.is_output_kept(name, value.size):
                outputs[name] = value
        log_densities, _ = util.compute_log_probs(*call, parameters, sum_log_prob=False)
        if terms := [
            jnp.ravel(log_densities[name])
            for name, site in self.sites.items()
            if site.is_observed and not site.is_factor
        ]:
            log_lik = jnp.concatenate(terms)
            outputs.setdefault(
                "log_lik", log_lik.sum() if log_lik.size > MAX_OUTPUT_SIZE else log_lik
            )
        outputs["lp__"] = -self.compute_potential(position, arguments)
        return outputs

    def _unconstrain_parameters(self, parameters: Values, arguments: Values) -> Any:
        values = util.unconstrain_fn(self._function, (), self._constants | arguments, parameters)
        return jnp.concatenate([jnp.ravel(values[name]) for name in self._unconstrained_shapes])


class NumpyroPosterior(Posterior):
    def __init__(self, program: Program, arguments: Variables) -> None:
        self.program, self.arguments = program, arguments
        self.parameter_shapes = program.parameter_shapes

    def compute_log_density(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        potential, gradient = self.program.compute_potential_and_gradient(position, self.arguments)
        return -float(potential), -np.asarray(gradient)

    def compute_outputs(self, positions: np.ndarray) -> Variables:
        count = len(positions)
        padded = np.pad(positions, ((0, -count % _OUTPUT_CHUNK_SIZE), (0, 0)), "edge")
        chunks = [
            self.program.compute_outputs(chunk, self.arguments)
            for chunk in np.split(padded, len(padded) // _OUTPUT_CHUNK_SIZE)
        ]
        return {name: np.concatenate([c[name] for c in chunks])[:count] for name in chunks[0]}

    def unconstrain_parameters(self, parameters: Variables) -> np.ndarray:
        return np.asarray(self.program.unconstrain_parameters(parameters, self.arguments))

    def draw_initial_position(self, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-_INITIAL_RADIUS, _INITIAL_RADIUS, self.program.dimension)


def draw_key(rng: np.random.Generator) -> np.ndarray:
    """Return the data of a JAX random key."""
    return rng.integers(2**32, size=2, dtype=np.uint32)
