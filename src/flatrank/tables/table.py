"""A table of text cells, with the location of each in its file."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flatrank.core.errors import InputError, suggest_alternative
from flatrank.tables.options import FormatOptions

MISSING_WORDS = ("", "NA", "N/A", "n/a", "na", "NaN", "nan", "#N/A", "NULL", "null")
NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
# A mark before exactly three digits may group thousands; in these forms it cannot.
_UNAMBIGUOUS_DECIMAL = (
    r"^[+\-\x{2212}]?(0?M\d+|\d+M(\d{1,2}|\d{4,})|\d{4,}M\d+|\d+M\d+[eE][+-]?\d+"
    r"|\d{1,3}(G\d{3})+M\d+) ?%?$"
)
_DECIMAL_COMMA = _UNAMBIGUOUS_DECIMAL.replace("M", ",").replace("G", "[. ']")
_DECIMAL_POINT = _UNAMBIGUOUS_DECIMAL.replace("M", "[.]").replace("G", "[, ']")
_AMBIGUOUS_NUMBER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUPED_NUMBER = r"^[+-]?[1-9]\d{0,2}([M ']\d{3})+([^M\d ']\d*)?$"
_CELLS_FOR_DECIMAL_MARK = 2000


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of trimmed text. A first column with no name, of row names, has the name ''."""

    source: str
    columns: dict[str, pa.Array]
    rows: np.ndarray  # each row's number in the file, from 1, as a spreadsheet shows it
    header_row: int
    empty_rows_below: int
    separator: str
    options: FormatOptions | None = None  # None if the command has no such options

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def get_text(self, name: str) -> np.ndarray:
        """Return the column as an object array of strings; an empty cell is ''."""
        return self._get_column(name).to_numpy(zero_copy_only=False)

    def get_numbers(self, name: str) -> np.ndarray:
        """Return the column as floats, NaN if missing. Raise `InputError` for other text."""
        values, is_invalid = self.parse_numbers(name)
        if is_invalid.any():
            index = int(is_invalid.argmax())
            cell = self._get_column(name)[index].as_py()
            message = f"{self.format_location(index, name)}: {cell!r} "
            if not re.fullmatch(r"[+-]?\d[\d ']*[.,][\d.,]+", cell):
                raise InputError(f"{message}is not a number.")
            option = ", or give the decimal mark with --decimal" if self.options else ""
            raise InputError(
                f"{message}is ambiguous: its mark may separate thousands or decimals. Write "
                f"numbers with one decimal mark and no thousands separators{option}."
            )
        return values

    def parse_numbers(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the column as floats, and a mask of cells that are neither number nor missing."""
        values, is_invalid = self._parse_cells(
            self._get_cells_or_null(name), self.is_percentage(name)
        )
        values[np.isin(values, self._missing_codes)] = np.nan
        return values, is_invalid

    def find_missing(self, name: str) -> np.ndarray:
        """Return the mask of the column's missing cells."""
        values, is_invalid = self.parse_numbers(name)
        return np.isnan(values) & ~is_invalid

    def is_percentage(self, name: str) -> bool:
        """Return whether every value has a percent sign. Such values are read as fractions."""
        cells = self._get_cells_or_null(name)
        return bool(pc.all(pc.ends_with(cells, "%")).as_py())

    def format_location(self, index: int, name: str) -> str:
        """Format the location of the cell at `index` in column `name`, for a message."""
        return f"{self.source}, row {self.rows[index]}, column '{name}'"

    def select_rows(self, rows: Iterable[int]) -> "Table":
        """Return the rows with these numbers in the file, including empty ones."""
        row_numbers = np.fromiter(rows, dtype=np.int64)
        positions = pc.index_in(pa.array(row_numbers), pa.array(self.rows))
        columns = {
            name: cells.take(positions).fill_null("") for name, cells in self.columns.items()
        }
        return replace(self, columns=columns, rows=row_numbers)

    def _get_column(self, name: str) -> pa.Array:
        if name not in self.columns:
            raise InputError(
                f"{self.source}, row {self.header_row}: there is no column '{name}'."
                + suggest_alternative(name, self.columns)
            )
        return self.columns[name]

    def _get_cells_or_null(self, name: str) -> pa.Array:
        cells = self._get_column(name)
        is_missing = pc.is_in(cells, pa.array(MISSING_WORDS))
        if self.options and self.options.na:
            words = pa.array([word.strip().lower() for word in self.options.na])
            is_missing = pc.or_(is_missing, pc.is_in(pc.utf8_lower(cells), words))
        return pc.if_else(is_missing, None, cells)

    def _parse_cells(self, cells: pa.Array, is_percentage: bool) -> tuple[np.ndarray, np.ndarray]:
        explicit_mark = self.options and self.options.decimal
        if (explicit_mark or (self.separator == "," and ".") or self._decimal_mark) == ".":
            with suppress(pa.ArrowInvalid):
                return _cast_to_float(cells), np.zeros(len(self), dtype=bool)
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\N{MINUS SIGN}", "-")
        if is_percentage:
            cells = pc.utf8_rtrim(cells, "% ")
        mark = explicit_mark or self._infer_column_mark(cells)
        if mark is None:
            cells = pc.replace_substring_regex(cells, _AMBIGUOUS_NUMBER, "?")
            mark = "."
        # A point groups thousands only on request: pasted text often keeps its decimal points.
        group_mark = " "
        if explicit_mark or mark == self._decimal_mark == ".":
            group_mark = "," if mark == "." else "."
        is_grouped = pc.match_substring_regex(cells, _GROUPED_NUMBER.replace("M", group_mark))
        cells = pc.if_else(
            is_grouped, pc.replace_substring_regex(cells, f"[{group_mark} ']", ""), cells
        )
        if mark == ",":
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
        is_number = pc.match_substring_regex(cells, NUMBER)
        is_invalid = ~is_number.fill_null(True).to_numpy(zero_copy_only=False)
        values = _cast_to_float(pc.if_else(is_number, cells, None))
        return values / 100 if is_percentage else values, is_invalid

    def _infer_column_mark(self, cells: pa.Array) -> str | None:
        """Return the decimal mark of one column, or None if it may be a thousands separator."""
        if _count_matches(cells, _DECIMAL_POINT) and not _count_matches(cells, ","):
            return "."
        if self._decimal_mark or self.separator in (",", ""):
            return self._decimal_mark or "."
        if _count_matches(cells, r"^[+-]?\d{3}$"):  # as in 731 and 1.361
            return None
        return "," if self.separator == ";" else "."

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark of most of the file's unambiguous decimals, or None if it has none."""
        sample = pa.concat_arrays([c[:_CELLS_FOR_DECIMAL_MARK] for c in self.columns.values()])
        comma_count = _count_matches(sample, _DECIMAL_COMMA)
        point_count = _count_matches(sample, _DECIMAL_POINT)
        return "," if comma_count > point_count else "." if point_count else None

    @cached_property
    def _missing_codes(self) -> list[float]:
        """The `na` words that are numbers, so that -999 also matches -999.0."""
        words = [
            word.strip().replace(",", ".") for word in (self.options.na if self.options else ())
        ]
        return [float(word) for word in words if re.match(NUMBER, word)]


def _count_matches(cells: pa.Array, pattern: str) -> int:
    return pc.sum(pc.match_substring_regex(cells, pattern), min_count=0).as_py()


def _cast_to_float(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
