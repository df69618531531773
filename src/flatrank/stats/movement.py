"""How far short Markov chains move, and what that leaves of the power of a rank test.

Movement is the mean squared jump between a chain's consecutive ranks, over twice their variance.
It is near 1 for independent states, near 3 / state count for a random walk, and 0 for a chain
that never moves. It is translated to the autocorrelation of a normal AR(1) chain that moves alike.
"""

from functools import lru_cache

import numpy as np

_AUTOCORRELATIONS = np.array([0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.999])
_REFERENCE_CHAIN_COUNT = 4000


def compute_movement(chains: np.ndarray) -> np.ndarray:
    """Return the movement of each row, or that of its distance from the median if that is less.

    A constant row gets NaN, unless all rows are constant: then the chain is stuck and all get 0.
    """
    with np.errstate(all="ignore"):
        ranks = _rank_rows(chains)
        folded = np.abs(ranks - ranks.mean(axis=1, keepdims=True))
        movement = np.fmin(_compute_jump_ratio(ranks), _compute_jump_ratio(folded))
    return np.zeros(len(chains)) if np.isnan(movement).all() else movement


def estimate_autocorrelation(mean_movement: np.ndarray, state_count: int) -> np.ndarray:
    """Return the autocorrelation of the AR(1) chains that have `mean_movement` on average."""
    movements = _simulate_reference_chains(state_count)[0]
    return np.interp(-mean_movement, -movements, _AUTOCORRELATIONS)


def get_power_factors(autocorrelation: float, state_count: int) -> tuple[float, float]:
    """Return how much larger a bias, and an error in width, must be than with independent draws."""
    _, *sensitivities = _simulate_reference_chains(state_count)
    bias, width = (s[0] / np.interp(autocorrelation, _AUTOCORRELATIONS, s) for s in sensitivities)
    return float(bias), float(width)


def _rank_rows(chains: np.ndarray) -> np.ndarray:
    """Return twice the average ranks, up to a constant."""
    return np.sign(np.nan_to_num(chains[:, :, None] - chains[:, None, :])).sum(axis=2)


def _compute_jump_ratio(rows: np.ndarray) -> np.ndarray:
    return (np.diff(rows) ** 2).mean(axis=1) / (2 * rows.var(axis=1, ddof=1))


@lru_cache(maxsize=4)
def _simulate_reference_chains(state_count: int) -> np.ndarray:
    """Return, over `_AUTOCORRELATIONS`, the mean movement and the sensitivities of the rank.

    A small bias b multiplies the truth's density by 1 + b x, and so shifts the mean of a function f
    of its rank by b Cov(f, x). For a small error in width, x^2 takes the place of x.
    """
    noise = np.random.default_rng(0).normal(size=(_REFERENCE_CHAIN_COUNT, state_count))
    columns = []
    for autocorrelation in _AUTOCORRELATIONS:
        chains = noise.copy()
        for index in range(1, state_count):
            innovation = np.sqrt(1 - autocorrelation**2) * noise[:, index]
            chains[:, index] = autocorrelation * chains[:, index - 1] + innovation
        ranks = _rank_rows(chains)
        squared_ranks = ranks**2 - (ranks**2).mean()
        bias_sensitivity, width_sensitivity = (ranks * chains), (squared_ranks * chains**2)
        movement = compute_movement(chains).mean()
        columns.append([movement, bias_sensitivity.mean(), width_sensitivity.mean()])
    return np.array(columns).T
