"""All tests of a study as one family, with its chance of any false alarm held."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from flatrank.stats import ecdf
from flatrank.stats.dependence import Dependence, dependence
from flatrank.stats.moments import Moments, moments
from flatrank.stats.ranks import to_uniform

# Each kind of test's part of the error, fixed beforehand. Kinds that cannot run pass theirs on.
WEIGHTS = {"gamma": 0.15, "shift": 0.2, "spread": 0.2, "data": 0.3, "joint": 0.15}
_PAIRS_PER_BLOCK = 32


@dataclass(frozen=True)
class Evidence:
    """What the usable simulations show. Arrays have a row for each."""

    uniform: np.ndarray  # from ranks.to_uniform
    max_rank: int
    pooled_means: np.ndarray | None = None
    data: np.ndarray | None = None
    pairs: np.ndarray | None = None  # columns of `uniform`, two to a row
    pair_ranks: np.ndarray | None = None
    pair_max_rank: np.ndarray | None = None


@dataclass(frozen=True)
class Findings:
    """The outcome for each quantity. P-values are adjusted: one at or under alpha rejects."""

    p: dict[str, np.ndarray]
    corrections: dict[str, float]  # what a single test's p-value was multiplied by
    moments: Moments
    saturated: np.ndarray  # so many ranks are extreme that sizes are lower bounds
    link: Dependence | None
    partner: np.ndarray  # the other quantity of its worst pair
    product_shift: np.ndarray

    @property
    def p_value(self) -> np.ndarray:
        return np.min(list(self.p.values()), axis=0)


def run_tests(evidence: Evidence, alpha: float, spent: float = 1.0) -> Findings:
    """Test everything. `spent` is the part of alpha that this look at the study may use."""
    uniform = evidence.uniform
    simulations, quantities = uniform.shape
    gamma = ecdf.gamma_distribution(simulations, ecdf.cell_count(evidence.max_rank))
    marginal = moments(ndtri(uniform))
    raw: dict[str, np.ndarray] = {
        "gamma": gamma.p_values(gamma.statistic(ecdf.counts_below(uniform, gamma.cells))),
        "shift": marginal.shift_p,
        "spread": marginal.spread_p,
    }
    link = None
    if evidence.pooled_means is not None and evidence.data is not None:
        link = dependence(uniform, evidence.pooled_means, evidence.data)
        raw["data"] = link.p
    pairs = np.empty((0, 2), int) if evidence.pairs is None else evidence.pairs
    tests = dict.fromkeys(raw, len(uniform.T))
    if len(pairs):
        tests["joint"] = len(pairs)
    weight = sum(WEIGHTS[kind] for kind in tests)
    corrections = {kind: n * weight / (WEIGHTS[kind] * spent) for kind, n in tests.items()}
    p = {kind: np.minimum(values * corrections[kind], 1) for kind, values in raw.items()}

    partner, product_shift = np.full(quantities, -1), np.zeros(quantities)
    if len(pairs):
        # A quantity that is wrong by itself spoils its pairs; its partners are not to blame.
        wrong = np.min(list(p.values()), axis=0) <= alpha
        pair_p, pair_shift = _test_pairs(evidence)
        p["joint"] = np.ones(quantities)
        for at in np.argsort(-pair_p):
            if not wrong[pairs[at]].any():
                p["joint"][pairs[at]] = min(pair_p[at] * corrections["joint"], 1)
                partner[pairs[at]], product_shift[pairs[at]] = pairs[at][::-1], pair_shift[at]

    extreme = np.minimum(uniform, 1 - uniform) < 1 / (evidence.max_rank + 1)
    saturated = extreme.mean(axis=0) > 0.15
    return Findings(p, corrections, marginal, saturated, link, partner, product_shift)


def _test_pairs(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    assert evidence.pair_ranks is not None and evidence.pair_max_rank is not None
    p, shift = [], []
    for start in range(0, evidence.pair_ranks.shape[1], _PAIRS_PER_BLOCK):
        ranks = evidence.pair_ranks[:, start : start + _PAIRS_PER_BLOCK]
        block = moments(ndtri(to_uniform(ranks, evidence.pair_max_rank[:, None])))
        p.append(2 * np.minimum(block.shift_p, block.spread_p))
        shift.append(block.mean)
    return np.concatenate(p), np.concatenate(shift)
