"""A stationary chain through a given point, on an engine whose data are bound."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flatrank.backends.engine import Engine, EngineOutput, LabelSwap
from flatrank.core.random_streams import draw_seed
from flatrank.core.types import EngineLimitError, FitError, Values, Variables

# Posterior scales differ between data sets, so each chain has segments with different step sizes.
_SEGMENT_COUNT = 3
# A restart converts a state to the unconstrained scale and back, which rounds it.
_ROUNDING_TOLERANCE = 1e-9
_FALLBACK_SETTINGS = {"method": "nuts", "iter_warmup": 100, "thin": 2}


@dataclass(frozen=True)
class Kernel:
    """The transitions of all chains of a study: NUTS with no adaptation, and label swaps."""

    metric: str
    inverse_metric: np.ndarray | None
    step_sizes: Sequence[float]  # those that suited the tuning data sets
    thin: int = 1  # NUTS transitions between two states
    max_treedepth: int = 8
    label_swaps: Sequence[LabelSwap] = ()

    @property
    def settings(self) -> dict[str, object]:
        metrics = [] if self.inverse_metric is None else [self.inverse_metric]
        return {
            "method": "nuts",
            "metric": self.metric,
            "inverse_metrics": metrics,
            "max_treedepth": self.max_treedepth,
        }


UNTUNED_KERNEL = Kernel("unit_e", None, [0.1])


@dataclass(frozen=True)
class _SwapTransition:
    swap: LabelSwap
    labels: tuple[int, int]


_Transition = float | _SwapTransition  # a float is the step size of NUTS


def sample_exchangeable_states(
    engine: Engine,
    kernel: Kernel,
    start: Variables | None,
    transition_count: int,
    seed: int,
    rng: np.random.Generator,
) -> tuple[EngineOutput, np.ndarray]:
    """Return the other states of a chain through `start`, and `PosteriorSample.chain_order`.

    `start` is None if the truth has zero density. Any posterior draws then show the disagreement.
    """
    if start is None:
        settings = _FALLBACK_SETTINGS | {"iter_sampling": 2 * transition_count}
        return engine.run_method(settings, None, seed), np.arange(transition_count + 1)
    states, position = run_chain(engine, kernel, start, transition_count, seed)
    # In random order, the draws are exchangeable with the truth, as independent ones would be.
    positions = rng.permutation(np.delete(np.arange(transition_count + 1), position))
    columns = {name: array[None, positions] for name, array in states.items()}
    return EngineOutput(columns), np.argsort([position, *positions])


def evaluate_if_supported(engine: Engine, parameters: Values, seed: int) -> Variables | None:
    """Return the outputs at `parameters`, or None if their density is zero."""
    try:
        return engine.evaluate_point(parameters, seed)
    except EngineLimitError:
        raise
    except FitError:
        return None


def run_chain(
    engine: Engine, kernel: Kernel, start: Variables, transition_count: int, seed: int
) -> tuple[Variables, int]:
    """Return the `transition_count + 1` states, each column of shape (state, ...), and the
    position of `start` among them. `start` is a result of `engine.evaluate_point`.
    """
    rng = np.random.default_rng(seed)
    transitions = _draw_transitions(kernel, transition_count, rng)
    position = int(rng.integers(transition_count + 1))
    earlier, later = (
        _apply_transitions(engine, kernel, start, sequence, rng)
        for sequence in (transitions[:position][::-1], transitions[position:])
    )
    states = {name: np.concatenate([earlier[name][:0:-1], later[name]]) for name in start}
    return states, position


def propose_swap(
    engine: Engine, state: Variables, swap: LabelSwap, labels: tuple[int, int], seed: int
) -> Variables | None:
    """Return the outputs at `state` with two labels exchanged, or None if its density is zero."""
    parameters = engine.extract_parameters(state, ())
    return evaluate_if_supported(engine, engine.swap_labels(parameters, swap, labels), seed)


def _draw_transitions(kernel: Kernel, count: int, rng: np.random.Generator) -> list[_Transition]:
    """Return each segment's transitions. The step sizes are stratified over the tuned ones."""
    levels = (rng.permutation(_SEGMENT_COUNT) + rng.random(_SEGMENT_COUNT)) / _SEGMENT_COUNT
    step_sizes = np.exp(np.quantile(np.log(kernel.step_sizes), levels))
    transitions: list[_Transition] = []
    for step_size, indices in zip(
        step_sizes, np.array_split(range(count), len(levels)), strict=True
    ):
        segment: list[_Transition] = [float(step_size)] * len(indices)
        if kernel.label_swaps and segment:
            swap = kernel.label_swaps[int(rng.integers(len(kernel.label_swaps)))]
            first, second = rng.choice(swap.label_count, 2, replace=False).tolist()
            segment[len(segment) // 2] = _SwapTransition(swap, (first, second))
        transitions += segment
    return transitions


def _apply_transitions(
    engine: Engine,
    kernel: Kernel,
    start: Variables,
    transitions: Sequence[_Transition],
    rng: np.random.Generator,
) -> Variables:
    """Return `start` and the state after each transition."""
    parts = [{name: value[None] for name, value in start.items()}]
    for transition, group in itertools.groupby(transitions):
        count = len(list(group))
        if isinstance(transition, float):
            state = {name: array[-1, ...] for name, array in parts[-1].items()}
            parts.append(_run_nuts(engine, kernel, state, transition, count, draw_seed(rng)))
            continue
        for _ in range(count):
            state = {name: array[-1, ...] for name, array in parts[-1].items()}
            proposal = propose_swap(
                engine, state, transition.swap, transition.labels, draw_seed(rng)
            )
            if proposal and np.log(rng.random()) < proposal["lp__"] - state["lp__"]:
                state = proposal
            parts.append({name: value[None] for name, value in state.items()})
    return {name: np.concatenate([part[name] for part in parts]) for name in start}


def _run_nuts(
    engine: Engine, kernel: Kernel, state: Variables, step_size: float, count: int, seed: int
) -> Variables:
    # An engine saves the first iteration after warm-up, and then every `thin`-th.
    settings = kernel.settings | {
        "adapt_engaged": False,
        "step_size": step_size,
        "thin": kernel.thin,
        "iter_warmup": kernel.thin - 1,
        "iter_sampling": (count - 1) * kernel.thin + 1,
    }
    columns = engine.run_method(settings, [engine.extract_parameters(state, ())], seed).columns
    states = {name: array[0] for name, array in columns.items()}
    # A state that has not moved must tie with `state`, and not lie on one side of it by rounding.
    may_be_unmoved = np.isclose(states["lp__"], state["lp__"], _ROUNDING_TOLERANCE)
    for name in states if may_be_unmoved.any() else ():
        rows = states[name][may_be_unmoved]
        is_same = np.isclose(rows, state[name], _ROUNDING_TOLERANCE, 0)
        states[name][may_be_unmoved] = np.where(is_same, state[name], rows)
    return states
