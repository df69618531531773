"""Pairing the rows of a file of predictors with those of a file of outcomes."""

from itertools import product

import numpy as np
import pandas as pd

from flatrank.core.errors import InputError
from flatrank.regression import columns
from flatrank.regression.design import get_labels, normalise_name
from flatrank.tables import Table


def align_rows(x: Table, y: Table) -> Table:
    """Align the rows of `y` with those of `x`. An empty row of `y` has all outcomes missing."""
    if len(x) == len(y):
        return y
    matching_rows = x.rows - x.header_row + y.header_row
    last = y.rows[-1] + y.empty_rows_below
    if np.isin(y.rows, matching_rows).all() and matching_rows[-1] <= last:
        return y.select_rows(matching_rows)
    longer = max(x, y, key=len)
    for name in longer.names:
        if longer.parse_numbers(name)[1][0] and not columns.is_text(longer, name):
            columns.parse_number_column(longer, name, "If this row holds units, remove it.")
    raise InputError(
        f"{x.source} has {len(x)} rows of data, but {y.source} has {len(y)}. Row "
        f"{longer.rows[min(len(x), len(y))]} of {longer.source} is the first with no matching row."
    )


def match_id_columns(
    x: Table, y: Table, ids: list[list[str]], excluded_names: set[str]
) -> list[tuple[str, str]]:
    """Return the pairs of columns that label the rows of both files. Raise if they disagree.

    `ids` lists each file's known id columns. Columns are paired by name or else by content.
    """
    x_names, y_names = ([n for n in table.names if n not in excluded_names] for table in (x, y))
    y_name_by_key = {normalise_name(name): name for name in y_names}
    pairs = []
    for x_name in x_names:
        if (y_name := y_name_by_key.get(normalise_name(x_name))) is None:
            continue
        labels = set(x.get_text(x_name))
        has_same_labels = len(labels) == len(x) and labels == set(y.get_text(y_name))
        if has_same_labels or x_name in ids[0] or y_name in ids[1]:
            pairs.append((x_name, y_name))
    # Unnamed columns often just number the rows, so they do not rule out other ids.
    if not any(x_name for x_name, _ in pairs):
        candidates = {*product(ids[0], y_names), *product(x_names, ids[1])}
        pairs += [
            (x_name, y_name)
            for x_name, y_name in sorted(candidates)
            if (x_name in ids[0] and y_name in ids[1]) or "" not in (x_name, y_name)
            if _has_shared_labels(x, x_name, y, y_name, x_name in ids[0] and y_name in ids[1])
        ]
    for x_name, y_name in pairs:
        _check_same_ids(x, x_name, y, y_name)
    return pairs


def _has_shared_labels(x: Table, x_name: str, y: Table, y_name: str, are_both_ids: bool) -> bool:
    x_labels, y_labels = (
        [cell.casefold() for cell in t.get_text(n)] for t, n in [(x, x_name), (y, y_name)]
    )
    if not are_both_ids:
        return set(x_labels) == set(y_labels)
    is_counter = [
        columns.is_row_counter(t.parse_numbers(n)[0]) for t, n in [(x, x_name), (y, y_name)]
    ]
    if all(is_counter):  # one may count from 0 and the other from 1
        return x_labels == y_labels
    return 2 * len(set(x_labels) & set(y_labels)) >= len(x)


def _check_same_ids(x: Table, x_name: str, y: Table, y_name: str) -> None:
    left, right = (
        get_labels(pd.Series(x.get_text(x_name))),
        get_labels(pd.Series(y.get_text(y_name))),
    )
    if (left != right).any():
        index = int((left != right).argmax())
        raise InputError(
            f"The ids disagree: {x.format_location(index, x_name)} is {left[index]!r}, but "
            f"{y.format_location(index, y_name)} is {right[index]!r}. "
            "Put the rows in the same order."
        )
