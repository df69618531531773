"""Normal scores: the standard normal quantiles of ranks."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np


def compute_normal_scores(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the float32 normal scores of each row's average ranks, and the sorted rows."""
    row_count, size = rows.shape
    order = (rows.argsort(axis=1) + size * np.arange(row_count)[:, None]).ravel()
    sorted_values = rows.take(order)
    table = _get_half_rank_scores(size)
    scores = np.empty(rows.size, np.float32)
    sorted_scores = table[None, ::2].repeat(row_count, axis=0).ravel()
    equals_next = sorted_values[:-1] == sorted_values[1:]
    equals_next[size - 1 :: size] = False
    if len(tied_indices := equals_next.nonzero()[0]):
        starts = np.concatenate([[True], tied_indices[1:] - tied_indices[:-1] > 1]).nonzero()[0]
        run_lengths = np.append(starts[1:], len(tied_indices)) - starts
        tied_scores = table[2 * (tied_indices[starts] % size) + run_lengths].repeat(run_lengths)
        sorted_scores[tied_indices] = sorted_scores[tied_indices + 1] = tied_scores
    scores[order] = sorted_scores
    return scores.reshape(row_count, size), sorted_values.reshape(row_count, size)


def compute_unit_scores(columns: np.ndarray) -> np.ndarray:
    """Return each column's normal scores as a row of mean 0 and norm 1.

    A NaN has score 0, and a constant column gives a row of zeros.
    """
    rows = np.ascontiguousarray(columns.T)
    scores, is_known = compute_normal_scores(rows)[0], ~np.isnan(rows)
    known_counts = is_known.sum(axis=1, keepdims=True).clip(1)
    scores -= scores.sum(axis=1, dtype=float, keepdims=True, where=is_known) / known_counts
    return normalize_rows(scores * is_known)


def normalize_rows(rows: np.ndarray) -> np.ndarray:
    """Center each row and scale it to norm 1. A row that is constant up to rounding becomes 0."""
    centered = rows - rows.mean(axis=1, keepdims=True)
    norms = np.sqrt(np.vecdot(centered, centered))[:, None]
    return centered / np.where(norms > 1e-3, norms, np.inf)


@lru_cache(maxsize=16)
def _get_half_rank_scores(size: int) -> np.ndarray:
    """Return the scores of ranks 1, 1.5, ..., `size`. Workers need not import scipy for them."""
    ranks = np.arange(2 * size - 1) / 2 + 1
    probabilities = ((ranks - 0.375) / (size + 0.25)).tolist()
    return np.fromiter(map(NormalDist().inv_cdf, probabilities), np.float32)
