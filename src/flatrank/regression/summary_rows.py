"""Refusing rows that summarise the others, such as a spreadsheet's total or mean."""

import warnings
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from flatrank.core.errors import InputError
from flatrank.tables import Table

_SUMMARY_LABEL = (
    r"(?i)^((grand|overall|column) )?(totals?|sum|mean|average|avg|median|s\.?d|s\.?e\.?m?|"
    r"std?\.? ?(dev|err)?|standard (deviation|error)|var(iance)?|"
    r"min(imum)?|max(imum)?|count|n)[.:]?$"
)
_SUBTOTAL_LABEL = r"(?i)^sub[- ]?total"
_TRAILING_ROW_COUNT = 4
_MIN_DATA_ROW_COUNT = 3


def check_no_summary_rows(tables: Sequence[Table], values: np.ndarray, has_outcomes: bool) -> None:
    """Raise `InputError` at a summary row. `values` holds the numeric columns of all `tables`."""
    if len(values) <= _MIN_DATA_ROW_COUNT or not values.shape[1]:
        return
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all-missing columns
        finding = _find_labelled_row(tables, values) or _find_trailing_row(values, has_outcomes)
    if finding:
        index, description = finding
        raise InputError(
            f"{tables[0].source}, row {tables[0].rows[index]}: this row is {description} of the "
            "other rows. Remove it, and any other summary rows."
        )


def _find_labelled_row(tables: Sequence[Table], values: np.ndarray) -> tuple[int, str] | None:
    """Find a row with a label such as 'Mean' and matching numbers: 'Max' may also be a name."""
    labels: dict[int, str] = {}
    for table in tables:
        for name, cells in table.columns.items():
            pattern = f"{_SUMMARY_LABEL}|{_SUBTOTAL_LABEL}"
            indices = pc.indices_nonzero(pc.match_substring_regex(cells, pattern)).to_pylist()
            if not indices:
                continue
            words = table.get_text(name)
            for index in indices:
                if words[index].lower().startswith("sub"):
                    return index, "a subtotal"
            # Among categories, such as 'good' and 'average', only the last rows are candidates.
            other_words = np.delete(words, indices)
            is_id_column = len(set(other_words)) == len(other_words)
            is_trailing = indices[0] == len(table) - len(indices)
            if (is_id_column or is_trailing) and len(set(words[indices])) == len(indices):
                labels |= dict(zip(indices, words[indices], strict=True))
    data = np.delete(values, list(labels), axis=0)
    if not labels or len(data) < _MIN_DATA_ROW_COUNT:
        return None
    sd, count = np.nanstd(data, axis=0, ddof=1), (~np.isnan(data)).sum(axis=0)
    functions = (np.nansum, np.nanmean, np.nanmedian, np.nanmin, np.nanmax, np.nanstd)
    statistics = np.array(
        [*(f(data, axis=0) for f in functions), sd, sd**2, sd / count**0.5, count]
    )
    for index, label in sorted(labels.items()):
        match_counts = (np.abs(statistics - values[index]) <= 0.1 * sd).sum(axis=1)
        if match_counts.max() > max(1, np.count_nonzero(~np.isnan(values[index])) / 2):
            return index, f"a summary ({label!r})"
    return None


def _find_trailing_row(values: np.ndarray, has_outcomes: bool) -> tuple[int, str] | None:
    """Find one of the last rows that is the total or the mean of the rows above, by its numbers."""
    for index in range(max(_MIN_DATA_ROW_COUNT, len(values) - _TRAILING_ROW_COUNT), len(values)):
        row, data = values[index], values[:index]
        # Small counts and centred columns can add up by chance.
        is_large = np.abs(row) > 2 * np.nanmax(np.abs(data), axis=0)
        if 2 * np.sum(is_large & np.isclose(row, np.nansum(data, axis=0), rtol=1e-3)) > len(row):
            return index, "the total"
        # The centre point of a designed experiment is the mean of its predictors only.
        sd = np.nanstd(data, axis=0)
        is_mean = np.abs(row - np.nanmean(data, axis=0)) < 0.01 * sd
        if has_outcomes and is_mean.all() and len(row) >= 4:
            return index, "the mean"
    return None
