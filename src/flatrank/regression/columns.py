"""Inferring the type and role of each column. Ambiguous input raises `InputError`."""

import re

import numpy as np
import pandas as pd

from flatrank.core.errors import InputError
from flatrank.regression.design import get_labels, normalise_name
from flatrank.tables import MISSING_WORDS, Table
from flatrank.tables.table import NUMBER

# Such as '3,750', '(24.5)', '<0.1' and '12 mm'.
_DECORATED_NUMBER = r"\W{0,2}\d[\d.,\s']*(\W{1,2}|\s\D{1,8}|[a-zµ]{1,2})?"
# Such as '7.86mL', '12kg/m2' and 'USD 4.50'. '4WD' also matches, so further evidence is needed.
_NUMBER_WITH_UNIT = r"\W?\d+([.,]\d+)?\s?[^\d\s.,_-]\D{0,11}[23]?|\D{1,4}\d+[.,]\d+"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d{1,2}:\d\d(:[\d.]+)?\s?([ap]m|z|utc|[+-][\d:]+)?"
_DATE = (
    rf"(?i)(\d{{4}}[-/]\d\d?|\d{{1,4}}[-/.]\d\d?[-/.](\d\d?|\d{{4}})"
    rf"|(\d\d?[-/. ]*)?{_MONTH}[-/ ]*(\d\d?,? )?\d{{2,4}})([ t]{_TIME})?|{_TIME}"
)
_ID_NAME = re.compile(
    r"(?i:|unnamed: 0|(.*[ _.])?id|id[ _.].*|row|row[ _.]?names?|index)|.*[a-z]I[Dd]"
)
_COUNTER_NAME = re.compile(
    r"(patient|subject|participant|sample|record|case|obs|observation|row)?[ _.]?"
    r"(id|no\.?|nr\.?|number|#)?"
)
_ROLE_OPTIONS = "name it in --categorical, --id or --ignore"


def is_text(table: Table, name: str) -> bool:
    """Return whether most non-empty cells are words."""
    values, is_invalid = table.parse_numbers(name)
    if not is_invalid.any():
        return False
    words = pd.Series(table.get_text(name)[is_invalid])
    word_count = np.count_nonzero(~words.str.fullmatch(_DECORATED_NUMBER))
    return bool(2 * word_count > is_invalid.sum() + np.count_nonzero(~np.isnan(values)))


def is_identifier(table: Table, name: str) -> bool:
    """Return whether a column has unique words, or unique numbers under a name such as 'id'."""
    if not name:
        return True
    if _ID_NAME.fullmatch(name):
        return has_unique_cells(table, name)
    if _COUNTER_NAME.fullmatch(normalise_name(name)) and all(
        map(str.isdigit, table.get_text(name))
    ):
        return has_unique_cells(table, name)
    return (
        is_text(table, name)
        and has_unique_cells(table, name)
        and not _find_encoded_values(table, name)
    )


def has_unique_cells(table: Table, name: str) -> bool:
    return len(set(table.get_text(name))) == len(table)


def is_row_counter(values: np.ndarray) -> bool:
    return bool(values[0] in (0, 1) and (np.diff(values) == 1).all())


def is_categorical(table: Table, name: str) -> bool:
    """Return whether a predictor holds categories. Raise `InputError` if its role is ambiguous."""
    has_words = bool(table.parse_numbers(name)[1].any())
    if has_words and (finding := _find_encoded_values(table, name)):
        index, cause = finding
        cell = table.get_text(name)[index]
        raise InputError(f"{table.format_location(index, name)}: {cell!r} {cause}.")
    is_words = has_words and is_text(table, name)
    if is_words:
        check_spelling(table, name)
    elif not has_words and _ID_NAME.fullmatch(name) and name.lower().endswith("id"):
        raise InputError(
            f"{table.source}, column '{name}': this looks like an id, but its values repeat. "
            f"Rename it if it is a measurement, or {_ROLE_OPTIONS}."
        )
    return is_words


def _find_encoded_values(table: Table, name: str) -> tuple[int, str] | None:
    """Return a cell's index and a description if the column's words are dates or measurements."""
    values, is_word = table.parse_numbers(name)
    indices, words = np.flatnonzero(is_word), pd.Series(table.get_text(name)[is_word])
    numbers = np.unique(values[~np.isnan(values)])
    if (is_date := words.str.fullmatch(_DATE)).sum() > (len(words) + len(numbers)) / 2:
        return indices[is_date.argmax()], (
            "is a date or time. Convert the column to numbers, such as days since the start, or "
            + _ROLE_OPTIONS
        )
    has_unit = words.str.fullmatch(_NUMBER_WITH_UNIT)
    is_continuous = words.nunique() > 8 or words.str.contains(r"\d[.,]\d").any()
    if is_continuous and has_unit.mean() > 0.5 and is_text(table, name):
        return indices[has_unit.argmax()], (
            f"is not a number. Move the unit to the column's header, or {_ROLE_OPTIONS}"
        )
    is_measured = len(numbers) >= 3 or (numbers != numbers.round()).any()
    if is_measured and words.nunique() <= 3 and is_text(table, name):
        return indices[0], (
            "is not a number, but other cells of the column are. Replace it, give it to --na if "
            f"it means a missing value, or {_ROLE_OPTIONS}"
        )
    return None


def parse_number_column(table: Table, name: str, advice: str) -> np.ndarray:
    try:
        return table.get_numbers(name)
    except InputError as error:
        raise InputError(
            f"{error} {advice}" if "--decimal" not in str(error) else str(error)
        ) from None


def parse_text_column(table: Table, name: str) -> pd.Categorical:
    cells = pd.Series(table.get_text(name), dtype=object)
    return pd.Categorical(cells.mask(table.find_missing(name)))


def check_spelling(table: Table, name: str) -> None:
    """Refuse categories that differ only in letter case or a full stop."""
    row_labels = get_labels(pd.Series(parse_text_column(table, name)))
    spellings: dict[str, str] = {}
    for label in row_labels.value_counts().index:
        first_spelling = spellings.setdefault(normalise_name(label).rstrip("."), label)
        if first_spelling != label:
            raise InputError(
                f"{table.format_location(int((row_labels == label).argmax()), name)}: {label!r} "
                f"looks like another spelling of {first_spelling!r}. Correct it, or keep both "
                "with --categorical."
            )


def check_header(table: Table) -> None:
    """Refuse a header that is really a row of data. Wavelengths or times may name columns."""
    names = [name for name in table.names if name]
    numeric = {
        n: float(n.replace(",", ".")) for n in names if re.match(NUMBER, n.replace(",", "."))
    }
    steps = np.diff(list(numeric.values()))
    is_counter = len(steps) > 0 and (steps == 1).all() and next(iter(numeric.values())) in (0, 1)
    if not numeric or is_counter or names == ["0"] or (len(steps) > 8 and (steps > 0).all()):
        return
    if len(steps) > 1 and np.ptp(steps) == 0:
        return

    def resembles_data(name: str) -> bool:
        values = table.parse_numbers(name)[0]
        values = values[np.isfinite(values)]
        if name not in numeric or not len(values):
            return name in table.get_text(name) or name in MISSING_WORDS
        return bool(abs(numeric[name] - values.mean()) <= 2 * np.ptp(values))

    if 3 * sum(map(resembles_data, names)) > 2 * len(names):
        raise InputError(
            f"{table.source}, row {table.header_row}: this row looks like data "
            f"({', '.join(names[:3])}), and a header is needed. Give each column a name that is "
            "not a number."
        )
