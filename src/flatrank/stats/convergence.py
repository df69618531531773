"""ESS and R-hat for many quantities at once (Vehtari et al. 2021).

The estimators equal those of arviz-stats, which the tests use as their oracle. That library loops
over quantities, which for a small model costs more than the sampling itself.
Draws are shaped (quantities, chains, draws).
"""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

_VALUES_PER_BLOCK = 1 << 17  # keeps the working arrays in cache
TAIL_PROBABILITIES = (0.05, 0.95)


@dataclass(frozen=True)
class Convergence:
    """One value for each quantity; NaN where all of its draws are equal."""

    ess_bulk: np.ndarray
    ess_tail: np.ndarray
    rhat: np.ndarray


def compute_diagnostics(draws: np.ndarray) -> Convergence:
    """Rank-normalised split-chain diagnostics. One chain is compared with its own other half."""
    per_block = max(1, _VALUES_PER_BLOCK // (draws.shape[1] * draws.shape[2]))
    blocks = [_diagnose(draws[i : i + per_block]) for i in range(0, len(draws), per_block)]
    return Convergence(*np.concatenate(blocks, axis=1))


def compute_ess(series: np.ndarray) -> np.ndarray:
    """ESS of the mean by Geyer's initial monotone sequence, with the chains as they are given."""
    _, chains, length = series.shape
    means = series.mean(axis=2, keepdims=True)
    centred = series - means
    between = means[:, :, 0].var(axis=1, ddof=1) if chains > 1 else np.zeros(len(series))
    times = np.full(len(series), np.nan)
    # Most sequences end within a few lags, which cost less to sum directly than by FFT.
    pending = np.flatnonzero((series != series[:, :1, :1]).any(axis=(1, 2)))
    for lags in sorted({min(12, length), length}):
        covariance = _autocovariance(centred[pending], lags).astype(float)
        within = covariance[:, :1] * length / (length - 1)
        correlation = 1 - (within - covariance) / (covariance[:, :1] + between[pending, None])
        correlation[:, 0] = 1
        times[pending], ended = _autocorrelation_time(correlation)
        pending = pending[~ended]
        if not len(pending):
            break
    total = chains * length
    return total / np.maximum(times, 1 / np.log10(total))


def _autocovariance(centred: np.ndarray, lags: int) -> np.ndarray:
    _, chains, length = centred.shape
    if lags < length:
        products = [np.vecdot(centred[..., t:], centred[..., : length - t]) for t in range(lags)]
        return np.sum(products, axis=2).T / (chains * length)
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(centred, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    return np.fft.irfft(power, padded)[:, :length] / length


def _autocorrelation_time(correlation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = max(1, (correlation.shape[1] - 1) // 2)
    even = correlation[:, 0 : 2 * count : 2]
    pairs = even + correlation[:, 1 : 2 * count : 2]
    ended = (pairs <= 0).any(axis=1)
    stop = np.where(ended, (pairs <= 0).argmax(axis=1), count - 1)
    kept = np.minimum.accumulate(pairs, axis=1) * (np.arange(count) < stop[:, None])
    last_even = even[np.arange(len(even)), stop]
    return 2 * kept.sum(axis=1) - 1 + np.maximum(last_even, 0), ended


def _diagnose(draws: np.ndarray) -> np.ndarray:
    count, chains, length = draws.shape
    half = length // 2
    if length % 2:
        draws = np.delete(draws, half, axis=2)
    shape, size = (2 * chains, half), 2 * chains * half
    flat = draws.reshape(count, size)
    series = np.empty((3, count, size), np.float32)
    series[0], ordered = _normal_scores(flat)
    for tail, probability in zip(series[1:], TAIL_PROBABILITIES, strict=True):
        tail[:] = flat <= ordered[:, [int(probability * (size - 1))]]
    bulk, *tails = compute_ess(series.reshape(-1, *shape)).reshape(3, -1)
    with np.errstate(invalid="ignore", divide="ignore"):
        median = ordered[:, [size // 2 - 1, size // 2]].mean(axis=1, keepdims=True)
        folded, _ = _normal_scores(np.fmax(np.abs(flat - median), 0))
        rhat = np.fmax(*(_rhat(scores.reshape(-1, *shape)) for scores in (series[0], folded)))
    # A discrete quantity can have no draw beyond a tail's quantile.
    result = np.stack([bulk, np.where(np.isnan(tails), size, tails).min(axis=0), rhat])
    return np.where(ordered[:, 0] == ordered[:, -1], np.nan, result)


def _rhat(series: np.ndarray) -> np.ndarray:
    length = series.shape[2]
    means = series.mean(axis=2)
    centred = series - means[..., None]
    between = means.var(axis=1, ddof=1)
    within = np.vecdot(centred, centred).mean(axis=1) / (length - 1)
    return np.sqrt(between / within + (length - 1) / length)


def _normal_scores(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normal scores of each row's average ranks, and the sorted rows."""
    count, size = rows.shape
    order = (rows.argsort(axis=1) + size * np.arange(count)[:, None]).ravel()
    ordered = rows.take(order)
    table = _half_rank_scores(size)
    in_order = np.tile(table[::2], count)
    equals_next = ordered[:-1] == ordered[1:]
    equals_next[size - 1 :: size] = False
    if len(tied := np.flatnonzero(equals_next)):
        starts = np.flatnonzero(np.concatenate([[True], tied[1:] - tied[:-1] > 1]))
        lengths = np.append(starts[1:], len(tied)) - starts
        shared = table[2 * (tied[starts] % size) + lengths].repeat(lengths)
        in_order[tied] = in_order[tied + 1] = shared
    scores = np.empty_like(in_order)
    scores[order] = in_order
    return scores.reshape(count, size), ordered.reshape(count, size)


@lru_cache(maxsize=16)
def _half_rank_scores(size: int) -> np.ndarray:
    ranks = np.arange(2 * size - 1) / 2 + 1
    return np.fromiter(map(NormalDist().inv_cdf, (ranks - 0.375) / (size + 0.25)), np.float32)
