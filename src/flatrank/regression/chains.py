"""Running seeded chains in parallel until they converge."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import Event
from typing import Protocol, TypeVar

import numpy as np
from joblib import effective_n_jobs
from rich.console import Console
from rich.progress import Progress
from threadpoolctl import threadpool_limits

from flatrank.regression.posterior import MAX_RHAT, MIN_ESS, Diagnostics, Draws, Posterior
from flatrank.stats.convergence import compute_diagnostics

CHAIN_COUNT = 4
DRAWS_PER_CHAIN = 500  # for each chain
MAX_MONITORED_COEFFICIENTS = 1000
MAX_STORED_VALUES = 25_000_000  # of `left` over all chains: 100 MB in single precision
_VALUES_PER_BLOCK = 1 << 20
_MAX_GROWTH = 8
_MAX_REUSED_RHAT = 1.1

Result = TypeVar("Result")


class Chain(Protocol):
    """One Markov chain, with its state and random generator."""

    def sample_draws(self, draw_count: int, thin: int) -> Draws:
        """Run `draw_count * thin` sweeps, and return the state after every `thin`-th sweep."""


class Runner:
    """Runs a fit's tasks on threads, which is parallel where they release the GIL."""

    def __init__(self, seed: int, n_jobs: int | None, verbose: bool, max_sweeps: int) -> None:
        self.max_sweeps = max_sweeps
        self._seeds = np.random.SeedSequence(seed)
        self._threads = effective_n_jobs(n_jobs)
        self._verbose = verbose

    def spawn_generators(self, task_count: int) -> list[np.random.Generator]:
        return [np.random.default_rng(seed) for seed in self._seeds.spawn(task_count)]

    def run_tasks(
        self,
        task: Callable[[int, Callable[[int], None]], Result],
        task_count: int,
        label: str,
        step_count: int,
    ) -> list[Result]:
        """Call `task(index, report_progress)` for each index. Each reports `step_count` steps."""
        # The matrices are small, and one BLAS thread makes results independent of the machine's.
        with (
            threadpool_limits(1, "blas"),
            ThreadPoolExecutor(self._threads) as pool,
            self._show_progress(label, task_count * step_count) as report_progress,
        ):
            return list(pool.map(lambda index: task(index, report_progress), range(task_count)))

    @contextmanager
    def _show_progress(self, label: str, total_step_count: int) -> Iterator[Callable[[int], None]]:
        is_finished = Event()
        console = Console(stderr=True)
        is_visible = self._verbose and (console.is_terminal or console.is_jupyter)
        with Progress(console=console, transient=True, disable=not is_visible) as progress:
            task_id = progress.add_task(label, total=total_step_count)

            def report_progress(step_count: int) -> None:
                if is_finished.is_set():
                    raise InterruptedError  # so that Ctrl-C need not wait for the other threads
                progress.advance(task_id, step_count)

            try:
                yield report_progress
            finally:
                is_finished.set()


def sample_until_converged(
    create_chain: Callable[[np.random.Generator], Chain],
    runner: Runner,
    warmup: int = 200,
    thin: int = 1,
) -> Posterior:
    """Sample in rounds of increasing thinning until convergence or `runner.max_sweeps`.

    Memory is constant, because each round ends with `DRAWS_PER_CHAIN` draws. The first round, and
    one whose chains disagree, becomes warm-up. Any other round is thinned and extended.
    """
    generators = runner.spawn_generators(CHAIN_COUNT)

    def run_warmup(index: int, report_progress: Callable[[int], None]) -> tuple[Chain, Draws]:
        chain = create_chain(generators[index])
        pilot = []
        for _ in range(10):
            pilot.append(chain.sample_draws(1, -(-warmup // 10)))
            report_progress(1)
        return chain, Draws.concatenate_draws(pilot[5:])

    chains, pilots = zip(*runner.run_tasks(run_warmup, CHAIN_COUNT, "Warming up", 10), strict=True)
    pilot = Draws.concatenate_draws(pilots)
    magnitudes = sum(
        np.abs(left @ right) for left, right in zip(pilot.left, pilot.right, strict=True)
    )
    layout = _create_layout(pilot, np.asarray(magnitudes))
    sweep_count, is_first_round = warmup, True
    samples = [_ChainSample.create_empty(layout) for _ in chains]
    while True:
        sweep_count += (DRAWS_PER_CHAIN - samples[0].draw_count) * thin
        _fill_samples(chains, samples, runner, thin, layout)
        posterior = _summarise_samples(samples, sweep_count)
        diagnostics = posterior.diagnostics
        is_reusable = not is_first_round and diagnostics.rhat < _MAX_REUSED_RHAT
        # The largest affordable length of the next round, in sweeps per draw.
        max_thin = (runner.max_sweeps - sweep_count) // DRAWS_PER_CHAIN + thin * is_reusable
        if diagnostics.converged or max_thin < 2 * thin:
            return posterior
        shortfall = max(
            MIN_ESS / min(diagnostics.ess_bulk, diagnostics.ess_tail),
            (diagnostics.rhat - 1) / (MAX_RHAT - 1),
        )
        growth = math.ceil(min(max(2, shortfall * (1 if is_reusable else 1.5)), _MAX_GROWTH))
        if max_thin < 2.5 * thin * growth:  # no longer round could follow, so use all sweeps now
            growth = max_thin // thin
        thin, is_first_round = thin * growth, False
        if is_reusable:
            samples = [sample.thin_sample(growth) for sample in samples]
        else:
            layout = _create_layout(
                pilot, np.abs(posterior.coefficients) + posterior.coefficient_sd
            )
            samples = [_ChainSample.create_empty(layout) for _ in chains]
        del posterior


def _select_monitored_indices(magnitudes: np.ndarray) -> np.ndarray:
    """Return flat indices of all coefficients or, above the limit, the largest and a subsample."""
    order = np.argsort(-magnitudes, axis=None)
    if magnitudes.size <= MAX_MONITORED_COEFFICIENTS:
        return order
    half = MAX_MONITORED_COEFFICIENTS // 2
    return order[np.r_[:half, np.linspace(half, magnitudes.size - 1, half).astype(int)]]


@dataclass(frozen=True)
class _Layout:
    """What a round records of each draw."""

    coefficient_shape: tuple[int, ...]
    monitored_indices: np.ndarray
    storage_interval: int  # every this many draws, the factors are stored
    max_block_size: int  # the number of draws whose coefficients are in memory at once


def _create_layout(pilot: Draws, magnitudes: np.ndarray) -> _Layout:
    (p, q), k = magnitudes.shape, pilot.left.shape[2]
    return _Layout(
        coefficient_shape=magnitudes.shape,
        monitored_indices=_select_monitored_indices(magnitudes),
        storage_interval=math.ceil(CHAIN_COUNT * DRAWS_PER_CHAIN * p * k / MAX_STORED_VALUES),
        max_block_size=_VALUES_PER_BLOCK // (p * max(k, q)),
    )


@dataclass
class _ChainSample:
    """One chain's part of a round."""

    draw_count: int
    moment_sums: np.ndarray  # (2, p, q): of the coefficients and of their squares
    traces: list[np.ndarray]
    stored_draws: list[Draws]

    @classmethod
    def create_empty(cls, layout: _Layout) -> "_ChainSample":
        return cls(0, np.zeros((2, *layout.coefficient_shape)), [], [])

    def add_draws(self, draws: Draws, layout: _Layout) -> None:
        coefficients = draws.left @ draws.right
        self.moment_sums[0] += coefficients.sum(axis=0)
        self.moment_sums[1] += np.square(coefficients).sum(axis=0)
        monitored = coefficients.reshape(len(draws), -1)[:, layout.monitored_indices]
        self.traces.append(np.column_stack([draws.intercept, draws.sigma, draws.nu, monitored]))
        positions = self.draw_count + np.arange(len(draws))
        stored = draws.select_draws(np.flatnonzero(positions % layout.storage_interval == 0))
        self.stored_draws.append(replace(stored, left=stored.left.astype(np.float32)))
        self.draw_count += len(draws)

    def thin_sample(self, interval: int) -> "_ChainSample":
        """Keep every `interval`-th draw. The moments keep all draws, at a reduced weight."""
        trace = np.concatenate(self.traces)[::interval]
        stored = Draws.concatenate_draws(self.stored_draws).select_draws(
            slice(None, None, interval)
        )
        moment_sums = self.moment_sums * len(trace) / self.draw_count
        return _ChainSample(len(trace), moment_sums, [trace], [stored])


def _fill_samples(
    chains: Sequence[Chain], samples: list[_ChainSample], runner: Runner, thin: int, layout: _Layout
) -> None:
    """Run the chains until each sample has `DRAWS_PER_CHAIN` draws."""
    block_size = max(1, min(layout.max_block_size, 100 // thin))
    new_draw_count = DRAWS_PER_CHAIN - samples[0].draw_count

    def run_chain(index: int, report_progress: Callable[[int], None]) -> None:
        for first in range(0, new_draw_count, block_size):
            draws = chains[index].sample_draws(min(block_size, new_draw_count - first), thin)
            samples[index].add_draws(draws, layout)
            report_progress(len(draws))

    label = f"Sampling {new_draw_count * thin:,} sweeps a chain"
    runner.run_tasks(run_chain, CHAIN_COUNT, label, new_draw_count)


def _summarise_samples(samples: list[_ChainSample], sweep_count: int) -> Posterior:
    moment_sums = np.sum([sample.moment_sums for sample in samples], axis=0)
    mean, mean_square = moment_sums / (CHAIN_COUNT * DRAWS_PER_CHAIN)
    traces = np.stack([np.concatenate(sample.traces) for sample in samples]).transpose(2, 0, 1)
    return Posterior(
        coefficients=mean,
        coefficient_sd=np.sqrt(np.maximum(mean_square - mean**2, 0)),
        intercept=traces[: mean.shape[1]].mean(axis=(1, 2)),
        draws=Draws.concatenate_draws([part for sample in samples for part in sample.stored_draws]),
        diagnostics=diagnose_traces(traces, sweep_count),
    )


def diagnose_traces(traces: np.ndarray, sweeps: int) -> Diagnostics:
    """Return the worst diagnostics of the non-constant `traces`: (quantities, chains, draws)."""
    varying = traces[(traces != traces[:, :1, :1]).any(axis=(1, 2))]
    if not len(varying) or not np.isfinite(varying).all():
        raise FloatingPointError("The sampler's draws are stuck or not finite.")
    diagnostics = compute_diagnostics(varying)
    return Diagnostics(
        chains=traces.shape[1],
        sweeps=sweeps,
        monitored_count=len(varying),
        ess_bulk=float(diagnostics.ess_bulk.min()),
        ess_tail=float(diagnostics.ess_tail.min()),
        rhat=float(diagnostics.rhat.max()),
    )
