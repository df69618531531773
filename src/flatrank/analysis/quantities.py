"""Classifies quantities by their values over all simulations.

Arrays have shape (simulation, quantity).
"""

import numpy as np

from flatrank.core.variables import get_root_name
from flatrank.stats.scores import compute_unit_scores
from flatrank.storage.records import Records

_SAMPLE_SIZE = 4096  # simulations that estimates and searches use
_RELATIVE_TOLERANCE, _SPREAD_TOLERANCE = 1e-5, 1e-3
_MAX_UNINFORMED_MEAN_SPREAD = 0.15  # in posterior sd


@np.errstate(all="ignore")
def find_deterministic_quantities(records: Records, used_mask: np.ndarray) -> np.ndarray:
    """Mark the quantities whose draws equal the truth, up to rounding, in every simulation."""
    is_exact = records["one_value"][used_mask].astype(bool)
    is_deterministic = is_exact.all(axis=0) & used_mask.any()
    has_ties = (records["has_ties"][used_mask] | is_exact).all(axis=0)
    # One simulation cannot tell rounding from error near 0, but the scale over all of them can.
    for index in np.flatnonzero(has_ties & ~is_deterministic & used_mask.any()):
        truth, mean, sd = (records[name][used_mask, index] for name in ("truth", "mean", "sd"))
        lower, upper = np.percentile(truth, [25, 75])
        tolerance = _RELATIVE_TOLERANCE * np.maximum(np.abs(truth), np.median(np.abs(truth)))
        tolerance = np.minimum(tolerance, _SPREAD_TOLERANCE * (upper - lower))
        is_close = (np.abs(truth - mean) + sd <= tolerance) & (truth != np.rint(truth)).any()
        is_deterministic[index] = (is_close | is_exact[:, index]).all()
    return is_deterministic


def find_original_indices(truth: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Return, for each quantity, the first one with the same values in every simulation."""
    original_indices, first_by_prefix = np.arange(truth.shape[1]), dict[bytes, int]()
    for index, prefix in enumerate(np.vstack([truth[:16], mean[:16]]).T):
        first = first_by_prefix.setdefault(prefix.tobytes(), index)
        if first < index and all(
            np.array_equal(a[:, first], a[:, index]) for a in (truth, mean, sd)
        ):
            original_indices[index] = first
    return original_indices


@np.errstate(all="ignore")
def find_uninformed_quantities(
    truth: np.ndarray, mean: np.ndarray, sd: np.ndarray, ess: np.ndarray
) -> np.ndarray:
    """Mark the quantities whose posterior is the same for all data sets, within sampling error."""
    truth, mean, sd, ess = (array[:_SAMPLE_SIZE] for array in (truth, mean, sd, ess))
    mean_spread = np.median(np.abs(mean - np.median(mean, axis=0)), axis=0) / 0.6745
    max_spread = np.fmax(_MAX_UNINFORMED_MEAN_SPREAD, 2 / np.sqrt(np.median(ess, axis=0)))
    is_uninformed = mean_spread <= max_spread * np.median(sd, axis=0)
    if is_uninformed.any():
        truth, mean, sd = (array[:, is_uninformed] for array in (truth, mean, sd))
        distance = np.abs(truth - np.median(truth, axis=0))
        correlations = [
            np.vecdot(compute_unit_scores(true_values), compute_unit_scores(estimates))
            for true_values, estimates in ((truth, mean), (distance, sd))
        ]
        is_uninformed[is_uninformed] = np.max(correlations, axis=0) < 4 / np.sqrt(len(truth))
    return is_uninformed


def find_leaked_variables(
    records: Records, row_mask: np.ndarray, is_deterministic: np.ndarray, is_constant: np.ndarray
) -> list[str]:
    """Return the deterministic variables whose true values are all elements of the data."""
    varying_indices: dict[str, list[int]] = {}
    for index in np.flatnonzero(~is_constant).tolist():
        varying_indices.setdefault(get_root_name(records.names[index]), []).append(index)
    candidates = {k: v for k, v in varying_indices.items() if is_deterministic[v].all()}
    if not candidates:
        return []
    records = records.select_rows(np.flatnonzero(row_mask)[:64])
    rows, features = records.stack_sparse_column("data", np.ones(len(records), bool))
    elements = features[:, [not name.endswith(")") for name in records.data_names]]
    with np.errstate(over="ignore"):
        keys = {column.astype(np.float32).tobytes() for column in elements.T}
        truth = records["truth"][rows].astype(np.float32)
    return [k for k, v in candidates.items() if all(truth[:, i].tobytes() in keys for i in v)]


@np.errstate(all="ignore")
def find_repeated_truths(truth: np.ndarray, has_ties: np.ndarray) -> np.ndarray:
    """Return, for each of the first simulations, the first with the same continuous true values."""
    truth, has_ties = truth[:_SAMPLE_SIZE], has_ties[:_SAMPLE_SIZE]
    # Discrete, rounded, underflowed and overflowed values repeat by chance.
    is_continuous = (has_ties == 0) & (truth != truth.round(6)) & (has_ties.mean(axis=0) < 0.5)
    columns = is_continuous.mean(axis=0) > 0.5
    first_rows, first_by_values = np.arange(len(truth)), dict[bytes, int]()
    for row in np.flatnonzero(is_continuous[:, columns].any(axis=1)).tolist():
        first_rows[row] = first_by_values.setdefault(truth[row, columns].tobytes(), row)
    return first_rows
