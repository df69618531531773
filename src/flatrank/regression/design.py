"""Encoding a data frame of predictors as a design matrix, identically at fit and predict."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from flatrank.core.errors import InputError, suggest_alternative

MISSING_LEVEL = "NA"
MAX_LISTED_NAMES = 5
MAX_COLUMNS = 20_000
MAX_CELLS = 20_000_000


def format_location(frame: pd.DataFrame, name: str, position: int | None = None) -> str:
    """Format the location of a column or cell. The index of a file's frame is its row numbers."""
    row = "" if position is None else f", row {frame.index[position]}"
    return f"{frame.attrs.get('source', 'The data frame')}{row}, column '{name}'"


def format_names(names: Sequence[str], is_selected: np.ndarray | None = None) -> str:
    """Quote the first few of `names`, or of those in the mask `is_selected`, and count the rest."""
    if is_selected is not None:
        names = [names[index] for index in np.flatnonzero(is_selected).tolist()]
    remainder = len(names) - MAX_LISTED_NAMES
    listed = ", ".join(f"'{name}'" for name in names[:MAX_LISTED_NAMES])
    return listed + (f" and {remainder:,} more" if remainder > 0 else "")


def normalise_name(name: str) -> str:
    """Normalise the case, whitespace and Unicode form of `name`."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def match_names(
    requested_names: Iterable[str], column_names: Iterable[str], source: str
) -> list[str]:
    """Match each requested name to a column: exactly, or else uniquely after normalisation."""
    name_set = set(column_names)
    names_by_key: dict[str, list[str]] = {}
    for name in name_set:
        names_by_key.setdefault(normalise_name(name), []).append(name)
    requested_names = list(requested_names)
    used_names = name_set.intersection(requested_names)
    matched_names = []
    for name in requested_names:
        candidates = (
            [name]
            if name in name_set
            else sorted(set(names_by_key.get(normalise_name(name), ())) - used_names)
        )
        if len(candidates) != 1:
            hint = suggest_alternative(name, name_set - used_names)
            raise InputError(f"{source}: there is no column '{name}'.{hint}")
        matched_names.append(candidates[0])
        used_names.add(candidates[0])
    return matched_names


def check_size(row_count: int, column_count: int, source: str) -> None:
    if column_count > MAX_COLUMNS or row_count * column_count > MAX_CELLS:
        raise InputError(
            f"{source}: {row_count:,} rows by {column_count:,} columns (a category counts as one) "
            f"exceeds the limit of {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells."
        )


def get_labels(column: pd.Series) -> pd.Series:
    """Return a column's categories as text. Missing values form a separate category."""

    def format_label(value: object) -> str:
        text = " ".join(unicodedata.normalize("NFKC", str(value)).split())
        return re.sub(r"^(-?\d+)\.0$", r"\1", text) or MISSING_LEVEL

    codes, values = pd.factorize(column)
    return pd.Series(
        np.array([*map(format_label, values), MISSING_LEVEL], object)[codes], column.index
    )


@dataclass(frozen=True)
class Design:
    """The predictors' names, and the levels of those that are text. The first is the baseline."""

    names: list[str]
    levels: dict[str, list[str]]

    @classmethod
    def from_data(cls, frame: pd.DataFrame) -> "Design":
        names = [str(name) for name in frame.columns]
        levels = {}
        for position, (name, dtype) in enumerate(zip(names, frame.dtypes, strict=True)):
            if pd.api.types.is_numeric_dtype(dtype):
                continue
            column = frame.iloc[:, position]
            if dtype.kind in "mM":
                raise InputError(
                    f"{format_location(frame, name)}: convert dates and times to numbers."
                )
            if isinstance(dtype, pd.CategoricalDtype) or not _is_mostly_numeric(column):
                categories = set(get_labels(column))
                levels[name] = sorted(
                    categories, key=lambda s: (s == MISSING_LEVEL, normalise_name(s), s)
                )
        design = cls(names, levels)
        check_size(len(frame), len(design.terms), frame.attrs.get("source", "X"))
        return design

    @property
    def terms(self) -> list[str]:
        """The name of each column of the matrix."""
        return [term for name in self.names for term in self.get_terms(name)]

    @property
    def is_numeric(self) -> np.ndarray:
        """For each term, whether it is a numeric predictor and not an indicator."""
        return np.array(
            [name not in self.levels for name in self.names for _ in self.get_terms(name)]
        )

    def get_terms(self, name: str) -> list[str]:
        if name not in self.levels:
            return [name]
        return [f"{name}={level}" for level in self.levels[name][1:]]

    def encode_baselines(self, matrix: np.ndarray) -> np.ndarray:
        """Return the indicator of each categorical predictor's baseline, which `matrix` omits."""
        stops = np.cumsum([len(self.get_terms(name)) for name in self.names])
        indicators = [
            1 - matrix[:, stop - len(self.levels[name]) + 1 : stop].sum(axis=1)
            for name, stop in zip(self.names, stops, strict=True)
            if name in self.levels
        ]
        return np.reshape(indicators, (-1, len(matrix))).T

    def encode_frame(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the design matrix. Columns are matched by name, and others are ignored."""
        frame = stringify_column_names(frame)
        column_names = match_names(self.names, frame.columns, frame.attrs.get("source", "X"))
        if not self.levels:
            return convert_to_numbers(frame[column_names])
        is_text = np.array([name in self.levels for name in self.names])
        numeric_columns = iter(
            convert_to_numbers(frame[np.array(column_names, object)[~is_text]]).T
        )
        return np.column_stack(
            [
                _encode_indicators(frame, column_name, self.levels[name])
                if name in self.levels
                else next(numeric_columns)
                for name, column_name in zip(self.names, column_names, strict=True)
            ]
        ).astype(float)


def stringify_column_names(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.rename(columns=str)
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{format_location(frame, name)}: two columns have this name.")
    return frame


def convert_to_numbers(frame: pd.DataFrame, allow_missing: bool = False) -> np.ndarray:
    """Return `frame` as floats, or raise `InputError` at its first non-finite cell."""
    is_numeric = all(map(pd.api.types.is_numeric_dtype, frame.dtypes))
    parsed = frame if is_numeric else frame.apply(pd.to_numeric, errors="coerce")
    values = parsed.to_numpy(dtype=float, na_value=np.nan)
    missing = frame.isna().to_numpy(dtype=bool)
    is_invalid = ~np.isfinite(values) & ~(missing & allow_missing)
    if is_invalid.any():
        row, column = np.unravel_index(is_invalid.argmax(), is_invalid.shape)
        if missing[:, column].all() and len(frame) > 1:
            raise InputError(
                f"{format_location(frame, frame.columns[column])}: every value is missing (NaN)."
            )
        cause = (
            "the value is missing (NaN), and a numeric predictor must be complete. Fill it in or "
            "leave the row out (flatrank fit does that with --drop-incomplete)."
            if missing[row, column]
            else f"'{frame.iat[row, column]}' is not a finite number."
        )
        raise InputError(f"{format_location(frame, frame.columns[column], int(row))}: {cause}")
    return values


def _is_mostly_numeric(column: pd.Series) -> bool:
    return 2 * pd.to_numeric(column, errors="coerce").count() > column.count()


def _encode_indicators(frame: pd.DataFrame, name: str, levels: list[str]) -> np.ndarray:
    row_labels = get_labels(frame[name])
    # Spreadsheets and R write TRUE, and Python writes True.
    booleans = {level.lower(): level for level in levels if level.lower() in ("true", "false")}
    if booleans:
        row_labels = row_labels.map(
            lambda label: label if label in levels else booleans.get(label.lower(), label)
        )
    codes = pd.Index(levels).get_indexer(row_labels)
    if (codes < 0).any():
        position = int((codes < 0).argmax())
        label = row_labels.iloc[position]
        description = "a missing category" if label == MISSING_LEVEL else f"the category {label!r}"
        level_list = ", ".join(map(repr, levels[:8])) + (", ..." if len(levels) > 8 else "")
        raise InputError(
            f"{format_location(frame, name, position)}: {description} was not seen when "
            f"fitting. The fit knows {level_list}.{suggest_alternative(label, levels)}"
        )
    return codes[:, None] == np.arange(1, len(levels))
