"""NumPyro's NUTS, compiled once for chains of any length, one at a time or a block at once."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc import hmc

from flatrank.backends.base import PosteriorSample, SampleRequest
from flatrank.backends.numpyro.model import NumpyroModel
from flatrank.backends.numpyro.options import NumpyroOptions
from flatrank.backends.numpyro.program import NumpyroPosterior, Program, draw_key
from flatrank.backends.ppl.sampler import Chains, PplSampler
from flatrank.core.config import Study
from flatrank.core.types import FitError, Variables

_CHUNK_SIZE = 100  # iterations in one call of the compiled function


class _ChainInput(NamedTuple):
    """The input of one chain, or of many along a leading axis."""

    arguments: Variables
    iteration_count: Any
    key: Any
    start: Any  # the initial position, or the state of a chain to continue


class NumpyroSampler(PplSampler):
    can_continue = True
    model: NumpyroModel

    def __init__(self, model: NumpyroModel, study: Study, options: NumpyroOptions) -> None:
        super().__init__(model, study)
        self._options, self._is_vectorised = options, options.block_size != 1

    def fit_block(self, requests: Sequence[SampleRequest]) -> list[PosteriorSample | FitError]:
        results: dict[int, PosteriorSample | FitError] = {}
        posteriors, inputs, groups = {}, {}, defaultdict(list)
        for index, request in enumerate(requests):
            try:
                posterior = posteriors[index] = self.model.create_posterior(request.data)
                inputs[index] = self._create_inputs(request, posterior)
            except FitError as error:
                results[index] = error
                continue
            # The warm-up's length is part of the program, so a longer one is a repeated one.
            warmup_count = 0 if request.previous else math.ceil(request.warmup_multiplier)
            groups[posterior.program, warmup_count].append(index)
        for (program, warmup_count), indices in groups.items():
            group_inputs = [each for index in indices for each in inputs[index]]
            outputs = iter(self._run_chains(program, warmup_count, group_inputs))
            for index in indices:
                chain_outputs = [next(outputs) for _ in inputs[index]]
                chains = _join_chains(requests[index].previous, chain_outputs)
                results[index] = self.create_sample(posteriors[index], chains)
        return [results[index] for index in range(len(requests))]

    def _create_inputs(
        self, request: SampleRequest, posterior: NumpyroPosterior
    ) -> list[_ChainInput]:
        count, rng = self._options.get_iteration_count(request.length_multiplier), request.rng
        if request.previous:
            previous: Chains = request.previous.state
            count, starts = max(count - previous.positions.shape[1], 1), previous.last_states
        else:
            starts = [posterior.find_initial_position(rng) for _ in range(self._options.chains)]
        return [_ChainInput(posterior.arguments, count, draw_key(rng), start) for start in starts]

    def _run_chains(
        self, program: Program, warmup_count: int, inputs: list[_ChainInput]
    ) -> list[tuple[Any, np.ndarray, np.ndarray]]:
        """Return the last state, the positions and the divergences of each chain."""
        if not self._is_vectorised:
            return [self._run_chain(program, warmup_count, each) for each in inputs]
        # Every call has the same width, so that extending some fits needs no compilation.
        width = max(len(inputs), (self._options.block_size or 1) * self._options.chains)
        padded = inputs + inputs[:1] * (width - len(inputs))
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *padded)
        states, positions, is_divergent = self._run_chain(program, warmup_count, stacked)
        return [
            (
                jax.tree.map(itemgetter(index), states),
                positions[index, : each.iteration_count],
                is_divergent[index, : each.iteration_count],
            )
            for index, each in enumerate(inputs)
        ]

    def _run_chain(
        self, program: Program, warmup_count: int, chain: _ChainInput
    ) -> tuple[Any, np.ndarray, np.ndarray]:
        if not program.chain_functions:
            functions = _create_chain_functions(program, self._options)
            functions = tuple(map(jax.vmap, functions)) if self._is_vectorised else functions
            program.chain_functions = tuple(map(jax.jit, functions))
        create_state, advance_chunk = program.chain_functions
        counts = np.asarray(chain.iteration_count)

        def advance_chain(state: Any, counts: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
            chunks, max_count = [], counts.max()
            for done_count in range(0, max_count, _CHUNK_SIZE):
                remaining_counts = np.asarray(counts - done_count)
                state, chunk = jax.device_get(
                    advance_chunk(state, chain.arguments, remaining_counts)
                )
                chunks.append(chunk)
            positions, is_divergent = (
                np.concatenate(parts, counts.ndim) for parts in zip(*chunks, strict=True)
            )
            return state, positions[..., :max_count, :], is_divergent[..., :max_count]

        state = chain.start
        if warmup_count:
            is_dense = self._options.metric == "dense_e"
            identity = np.eye(program.dimension) if is_dense else np.ones(program.dimension)
            metric = np.broadcast_to(identity, counts.shape + identity.shape)
            start = chain.key, chain.start, np.ones(counts.shape), metric
            for _ in range(warmup_count):
                state = jax.device_get(create_state(*start, chain.arguments))
                state, _, _ = advance_chain(state, np.full_like(counts, self._options.iter_warmup))
                adapted = state.adapt_state
                start = state.rng_key, state.z, adapted.step_size, adapted.inverse_mass_matrix
        return advance_chain(state, counts)


def _create_chain_functions(
    program: Program, options: NumpyroOptions
) -> tuple[Callable[..., Any], ...]:
    initialize_kernel, apply_kernel = hmc(
        potential_fn_gen=lambda arguments: partial(program.compute_potential, arguments=arguments)
    )

    def create_state(key: Any, position: Any, step_size: Any, metric: Any, arguments: Any) -> Any:
        return initialize_kernel(
            position,
            options.iter_warmup,
            step_size,
            metric,
            dense_mass=options.metric == "dense_e",
            target_accept_prob=options.adapt_delta,
            trajectory_length=None,
            max_tree_depth=options.max_treedepth,
            model_args=(arguments,),
            rng_key=key,
        )

    def advance_chunk(state: Any, arguments: Any, iteration_count: Any) -> Any:
        def run_iteration(state: Any, index: Any) -> Any:
            apply_transition = partial(apply_kernel, model_args=(arguments,))
            state = jax.lax.cond(index < iteration_count, apply_transition, lambda x: x, state)
            return state, (state.z, state.diverging)

        return jax.lax.scan(run_iteration, state, jnp.arange(_CHUNK_SIZE))

    return create_state, advance_chunk


def _join_chains(
    previous: PosteriorSample | None, outputs: list[tuple[Any, np.ndarray, np.ndarray]]
) -> Chains:
    states, positions, is_divergent = zip(*outputs, strict=True)
    chains = Chains(np.array(positions), np.array(is_divergent), states)
    if not previous:
        return chains
    return Chains(
        np.concatenate([previous.state.positions, chains.positions], axis=1),
        np.concatenate([previous.state.is_divergent, chains.is_divergent], axis=1),
        states,
    )
