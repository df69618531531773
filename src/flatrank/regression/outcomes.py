"""Validating outcomes and converting them to a matrix."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from flatrank.core.errors import InputError
from flatrank.regression.design import (
    check_size,
    convert_to_numbers,
    format_location,
    match_names,
    stringify_column_names,
)

MIN_ROWS = 3
MAX_OUTCOMES = 200


def validate_outcomes(y: Any, row_count: int) -> tuple[list[str], np.ndarray, bool]:
    """Return the names, the values (NaN if missing), and whether `y` is one-dimensional."""
    if y is None:
        raise InputError("The estimator requires y to be passed, but the target y is None.")
    if not isinstance(y, pd.DataFrame | pd.Series):
        y = check_array(y, dtype=float, ensure_2d=False, ensure_all_finite="allow-nan")
    frame = pd.DataFrame(y)
    frame.attrs["source"] = source = get_source(y, "y")
    if isinstance(frame.columns, pd.RangeIndex):
        frame = frame.add_prefix("y")
    frame = stringify_column_names(frame)
    if len(frame) != row_count:
        raise InputError(f"X has {row_count} rows, but y has {len(frame)}.")
    if row_count < MIN_ROWS:
        raise InputError(f"{source}: there are {row_count} sample(s); a fit needs {MIN_ROWS} rows.")
    if not 0 < frame.shape[1] <= MAX_OUTCOMES:
        raise InputError(
            f"{source}: there are {frame.shape[1]} outcomes; the limit is 1 to {MAX_OUTCOMES}."
        )
    check_size(row_count, frame.shape[1], source)
    values = convert_to_numbers(frame, allow_missing=True)
    for name, column in zip(frame.columns, values.T, strict=True):
        distinct = np.unique(column[~np.isnan(column)])
        if len(distinct) < 2:
            cause = f"is constant ({distinct[0]:g})" if len(distinct) else "is missing"
            raise InputError(
                f"{format_location(frame, name)}: this outcome {cause} in rows {frame.index[0]} to "
                f"{frame.index[-1]}, so there is nothing to predict. Leave it out (--ignore)."
            )
    return list(frame.columns), values, y.ndim == 1


def match_outcomes(y: Any, outcome_names: list[str], row_count: int) -> pd.DataFrame:
    """Return `y` as a frame with the fitted outcomes' columns, matched by name if it has names."""
    frame = pd.DataFrame(y if isinstance(y, pd.DataFrame | pd.Series) else np.asarray(y))
    frame.attrs["source"] = source = get_source(y, "y")
    default_names = [f"y{index}" for index in range(len(outcome_names))]
    is_unnamed = outcome_names == default_names and not set(default_names) <= set(frame.columns)
    if isinstance(y, pd.DataFrame) and not (is_unnamed or isinstance(y.columns, pd.RangeIndex)):
        frame = stringify_column_names(frame)
        frame = frame[match_names(outcome_names, frame.columns, source)]
    if frame.shape != (row_count, len(outcome_names)):
        raise InputError(
            f"{source}: expected {row_count} rows and {len(outcome_names)} outcomes, but the "
            f"shape is {frame.shape}."
        )
    matched = pd.DataFrame(
        convert_to_numbers(frame, allow_missing=True), frame.index, outcome_names
    )
    matched.attrs = getattr(y, "attrs", {})
    return matched


def check_row_pairing(X: Any, y: Any) -> None:
    """Raise `InputError` if the indexes of `X` and `y` contradict pairing rows by position."""
    if not (isinstance(X, pd.DataFrame) and isinstance(y, pd.DataFrame | pd.Series)):
        return
    # The index of a file's frame is its row numbers, and its ids are compared when it is read.
    if len(X) != len(y) or X.index.equals(y.index) or "source" in X.attrs:
        return
    x_labels, y_labels = X.index.to_flat_index(), y.index.to_flat_index()
    is_shared = x_labels.isin(y_labels)
    is_default = [labels.equals(pd.RangeIndex(len(X))) for labels in (x_labels, y_labels)]
    is_misplaced = is_shared & (x_labels.astype(object) != y_labels.astype(object))
    if is_misplaced.any() and (is_shared.all() or not any(is_default)):
        position = int(is_misplaced.argmax())
        raise InputError(
            f"The indexes of X and y disagree: at position {position}, X has the label "
            f"{x_labels[position]!s} and y has {y_labels[position]!s}. Pass y.loc[X.index] to pair "
            "rows by label, or y.set_axis(X.index) to pair them by position."
        )


def get_row_labels(data: Any, row_count: int) -> Any:
    return data.index if isinstance(data, pd.DataFrame | pd.Series) else range(row_count)


def get_source(data: Any, default: str) -> str:
    return getattr(data, "attrs", {}).get("source", default)
