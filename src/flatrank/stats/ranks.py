"""Ranks of true values among draws. Arrays have a row for each quantity."""

from functools import lru_cache

import numpy as np

MISSING = -1  # the rank of a quantity whose truth or draws hold a NaN
MAX_PAIRS = 512


def get_thinning_indices(total: int, count: int) -> np.ndarray:
    """Positions of `count` get_thinning_indices spaced draws out of `total`, ending with the last."""
    return total - 1 - np.arange(count)[::-1] * total // count


def rank(truth: np.ndarray, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The draws below the truth, plus a uniform integer from 0 to the number of ties."""
    below = (draws < truth[:, None]).sum(axis=1)
    ties = (draws == truth[:, None]).sum(axis=1)
    ranks = below + (rng.random(len(truth)) * (ties + 1)).astype(int)
    return np.where(np.isnan(truth) | np.isnan(draws).any(axis=1), MISSING, ranks)


def pooled_mean(truth: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The mean of truth and draws alike. Sorted first, so that rounding cannot tell them apart."""
    return np.sort(np.column_stack([truth, draws]), axis=1).mean(axis=1)


def is_one_value(values: np.ndarray, epsilon: np.ndarray | float) -> np.ndarray:
    """Whether each row holds a single value but for rounding, as a computed unit diagonal does."""
    low, high, has_zero = values.min(axis=1), values.max(axis=1), (values == 0).any(axis=1)
    noise = 16 * epsilon
    nearest = np.clip(np.rint(low), -1, 1)
    structural = (np.abs(low - nearest) <= noise) & (np.abs(high - nearest) <= noise)
    # Values near zero may be a real quantity on a small scale, unless zero is among them.
    structural &= (nearest != 0) | has_zero
    return (low == high) | structural | (high - low < 1e-14 * np.abs(low))


@lru_cache(maxsize=8)
def pairs(quantities: int) -> np.ndarray:
    """Pairs whose products are ranked: all, or else neighbours first and then wider steps."""
    chosen: list[np.ndarray] = [np.empty((0, 2), dtype=int)]
    room = MAX_PAIRS
    for step in range(1, quantities):
        firsts = np.arange(quantities - step)
        if len(firsts) > room:
            firsts = firsts[get_thinning_indices(len(firsts), room)]
        chosen.append(np.column_stack([firsts, firsts + step]))
        room -= len(firsts)
        if not room:
            break
    return np.concatenate(chosen)


def rank_products(
    truth: np.ndarray, draws: np.ndarray, chosen: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Ranks of the centred products of pairs, which see a wrong correlation."""
    centred = np.column_stack([truth, draws]) - pooled_mean(truth, draws)[:, None]
    centred[~np.isfinite(centred).all(axis=1)] = 0
    products = centred[chosen[:, 0]] * centred[chosen[:, 1]]
    return rank(products[:, 0], products[:, 1:], rng)


def to_uniform(ranks: np.ndarray, max_rank: np.ndarray) -> np.ndarray:
    """Spread ranks (simulations by quantities) over (0, 1), where a right model's are uniform.

    Every test then has a known null distribution, whatever the number of draws. The offsets are
    fixed, so the same ranks always get the same verdict.
    """
    offsets = np.random.default_rng(0x5BC).uniform(1e-9, 1 - 1e-9, (len(ranks), 1))
    return (ranks + offsets) / (max_rank + 1.0)
