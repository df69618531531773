"""Statistics of several quantities, computed alike for the truth and for each thinned draw."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, islice

import numpy as np

from flatrank.core.variables import get_root_name, list_element_names
from flatrank.stats import ranks
from flatrank.storage.records import VariableStatistic

MAX_POINTWISE_COUNT = 12_288
_MAX_VARIABLE_PAIR_COUNT = 32
_LOG_LIK_TOLERANCE = 1e-6


@dataclass(frozen=True)
class StatisticPlan:
    """The sums over variables, as segments of a list of rows of scores and of their products."""

    labels: tuple[VariableStatistic, ...]
    element_rows: np.ndarray
    element_starts: np.ndarray
    product_rows: np.ndarray  # (2, term)
    product_starts: np.ndarray


@lru_cache(maxsize=8)
def plan_variable_statistics(names: tuple[str, ...]) -> StatisticPlan:
    """Plan sums over each variable with several elements, and over variables of equal size."""
    variables: dict[str, list[int]] = {}
    for row, name in enumerate(names):
        variables.setdefault(get_root_name(name), []).append(row)
    variables = {name: rows for name, rows in variables.items() if len(rows) > 1}
    all_pairs = (
        p for p in combinations(variables, 2) if len(variables[p[0]]) == len(variables[p[1]])
    )
    pairs = list(islice(all_pairs, _MAX_VARIABLE_PAIR_COUNT))
    labels = [VariableStatistic(kind, name) for kind in ("sum", "squares") for name in variables]
    labels += [VariableStatistic("products", *pair) for pair in pairs]
    return StatisticPlan(
        tuple(labels),
        np.array([row for rows in variables.values() for row in rows], int),
        np.cumsum([0, *map(len, variables.values())])[:-1],
        np.array([[row for pair in pairs for row in variables[pair[i]]] for i in (0, 1)], int),
        np.cumsum([0, *(len(variables[first]) for first, _ in pairs)])[:-1],
    )


def compute_joint_statistics(
    scores: np.ndarray, pairs: np.ndarray, plan: StatisticPlan
) -> np.ndarray:
    """Return a row for the product of each of `pairs`, and then one for each of `plan.labels`.

    `scores` has shape (quantity, candidate).
    """
    blocks = [scores.take(pairs[:, 0], axis=0) * scores.take(pairs[:, 1], axis=0)]
    if plan.labels:
        elements = scores[plan.element_rows]
        blocks += [np.add.reduceat(x, plan.element_starts) for x in (elements, elements**2)]
    if len(plan.product_starts):
        products = scores[plan.product_rows[0]] * scores[plan.product_rows[1]]
        blocks.append(np.add.reduceat(products, plan.product_starts))
    return np.concatenate(blocks)


def rank_pointwise_log_lik(
    truth: np.ndarray, draws: np.ndarray, draw_indices: np.ndarray, rng: np.random.Generator
) -> tuple[tuple[str, ...], np.ndarray]:
    """Return the names of the terms of `log_lik`, and their ranks among the draws selected."""
    names, terms = _select_terms(truth.shape)
    chains, iterations = np.divmod(draw_indices, draws.shape[1])
    thinned = draws[chains, iterations].reshape(len(draw_indices), -1)
    candidates = np.vstack([truth.reshape(1, -1).astype(draws.dtype), thinned])[:, terms]
    low, high = candidates.min(axis=0), candidates.max(axis=0)
    # A term that does not depend on the parameters differs between the sides only by rounding.
    candidates[
        :, high - low <= _LOG_LIK_TOLERANCE * (1 + np.minimum(np.abs(low), np.abs(high)))
    ] = 0
    term_ranks = ranks.compute_ranks(candidates[0], candidates[1:].T, rng)
    return names, np.where(np.isnan(low), ranks.MISSING_RANK, term_ranks).astype(np.int16)


@lru_cache(maxsize=8)
def _select_terms(shape: tuple[int, ...]) -> tuple[tuple[str, ...], np.ndarray]:
    names = list_element_names((("log_lik", shape),))
    indices = ranks.get_thinning_indices(len(names), min(len(names), MAX_POINTWISE_COUNT))
    return tuple(names[index] for index in indices), indices
