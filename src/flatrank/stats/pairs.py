"""Tests of pairs: of two quantities' dependence, and of two samples' distributions."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import ndtr, ndtri

from flatrank.stats.moments import run_moment_tests
from flatrank.stats.ranks import convert_to_uniform
from flatrank.stats.scores import compute_normal_scores

# With random signs, P(sum of x >= t * norm of x) is at most this multiple of the normal tail
# (Bentkus and Dzindzalieta 2015).
_RADEMACHER_TAIL_FACTOR = 3.18
# The powers of the two scores in each kind of product, and its part of the significance level.
_PRODUCT_WEIGHTS = {(1, 1): 0.5, (1, 2): 0.35, (2, 2): 0.15}
_PAIRS_PER_BLOCK = 32


@dataclass(frozen=True)
class PairResults:
    """Each quantity's most significant pair. `p_value` is corrected for all pairs."""

    p_value: np.ndarray
    partner_index: np.ndarray
    # The true correlation less the posterior's; NaN if the evidence is not about the correlation.
    correlation_error: np.ndarray

    def merge_with(self, other: "PairResults") -> "PairResults":
        """Return the more significant result for each quantity."""
        is_better = other.p_value < self.p_value
        names = (field.name for field in fields(self))
        return PairResults(
            *(np.where(is_better, getattr(other, name), getattr(self, name)) for name in names)
        )


def create_empty_results(quantity_count: int) -> PairResults:
    return PairResults(*(np.full(quantity_count, value) for value in (1.0, -1, np.nan)))


def run_paired_test(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Test that two samples of shape (quantity, pair) have the same location and spread.

    If each pair can be swapped, the differences of its pooled normal scores, and of their squares,
    have random signs. Return each quantity's p-value, corrected for all quantities.
    """
    scores, _ = compute_normal_scores(np.hstack([first, second]))
    differences = np.subtract(*np.split(np.stack([scores, scores**2]).astype(float), 2, axis=2))
    statistics = np.abs(differences.sum(axis=2)) / np.linalg.norm(differences, axis=2).clip(1e-6)
    tails = 2 * _RADEMACHER_TAIL_FACTOR * ndtr(-statistics.max(axis=0))
    return np.minimum(tails * statistics.size, 1)


def run_product_test(
    pairs: np.ndarray,
    product_ranks: np.ndarray,
    max_ranks: np.ndarray,
    is_eligible: np.ndarray,
    correction: float,
) -> PairResults:
    """Test the ranks of the products of `pairs` whose quantities are both marked `is_eligible`.

    Here and in `run_swap_test`, inputs have a row for each simulation.
    """
    blocks = [
        run_moment_tests(
            ndtri(convert_to_uniform(product_ranks[:, start:][:, :_PAIRS_PER_BLOCK], max_ranks))
        )
        for start in range(0, len(pairs), _PAIRS_PER_BLOCK)
    ]
    p_values = np.concatenate([block.p_value for block in blocks]) * len(pairs) * correction
    errors = np.concatenate([np.where(b.shift_p_value < 1e-3, b.mean, np.nan) for b in blocks])
    results = create_empty_results(len(is_eligible))
    for index in np.argsort(-p_values):
        if is_eligible[pair := pairs[index]].all():
            results.p_value[pair] = min(p_values[index], 1)
            results.partner_index[pair], results.correlation_error[pair] = pair[::-1], errors[index]
    return results


def run_swap_test(
    true_scores: np.ndarray,
    reference_scores: np.ndarray,
    is_eligible: np.ndarray,
    correction: float,
) -> PairResults:
    """Compare all pairs of columns between the truth's scores and those of one posterior draw.

    Under a correct posterior the truth and the draw can be swapped, so the difference of any
    product between them has a random sign. Its self-normalized sum then has a known tail bound.
    """
    simulation_count, column_count = true_scores.shape
    pair_count, rows = column_count * (column_count - 1) / 2, np.arange(column_count)
    terms = {1: (true_scores, reference_scores), 2: (true_scores**2 - 1, reference_scores**2 - 1)}
    is_tested = np.outer(is_eligible, is_eligible) & ~np.eye(column_count, dtype=bool)
    results = create_empty_results(column_count)
    for (first_power, second_power), weight in _PRODUCT_WEIGHTS.items():
        (a, a_reference), (b, b_reference) = terms[first_power], terms[second_power]
        differences = a.T @ b - a_reference.T @ b_reference
        sum_of_squares = (a**2).T @ b**2 + (a_reference**2).T @ b_reference**2
        sum_of_squares -= 2 * (a * a_reference).T @ (b * b_reference)
        statistics = np.abs(differences) / np.sqrt(sum_of_squares.clip(1e-6)) * is_tested
        statistics = np.maximum(statistics, statistics.T)
        partners = statistics.argmax(axis=1)
        test_count = pair_count * (1 if first_power == second_power else 2)
        tails = 2 * _RADEMACHER_TAIL_FACTOR * ndtr(-statistics[rows, partners])
        scale = 1 / simulation_count if second_power == 1 else np.nan
        p_values = tails * test_count * correction / weight
        results = results.merge_with(
            PairResults(p_values, partners, differences[rows, partners] * scale)
        )
    return results
