"""Delimited text files, as columns of text."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from flatrank.core.errors import InputError
from flatrank.tables.grid import Grid
from flatrank.tables.header import HEAD_ROWS, find_header
from flatrank.tables.options import FormatOptions

_HEAD_BYTES = 1 << 24
_DECIMAL_COMMA = re.compile(r"\s*([+-]?\d+(,\d+)?([eE][+-]?\d+)?|NA|)\s*")
# As R's write.table writes: numbers and quoted cells (here "q"), or at least three words.
_SPACE_SEPARATED = re.compile(r"(q|NA|[-+.\deE]+)( (q|NA|[-+.\deE]+))+|\S+( \S+){2,}")


def read_delimited(path: Path, options: FormatOptions | None) -> Grid | None:
    text = _read_text(path, options)
    lines = list(islice(io.StringIO(text[:_HEAD_BYTES], newline=""), HEAD_ROWS))
    separator = _detect_separator(lines)
    try:
        head = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{path}: this is not a CSV file, or a quote is open: {error}.") from None
    header = find_header(head)
    if header is None:
        return None
    names = head[header]
    widths = Counter(len(row) for row in head[header + 1 :] if "".join(row).strip())
    width = widths.most_common(1)[0][0] if widths else len(names)
    if width == len(names) + 1 and any(row[-1].strip() for row in head[header + 1 :] if row):
        names = ["", *names]  # R leaves the row names' column out of the header
    elif width < len(names) and "".join(names[width:]).strip():
        width = len(names)
    names = (names + [""] * width)[:width]

    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    list(islice(reader, header + 1))
    body = text[sum(map(len, lines[: reader.line_num])) :]
    if f'{separator} "' in body:
        # Remove the spaces before an opening quote. A match consumes its whole quoted cell.
        body = re.sub(rf'(?<![^{re.escape(separator)}\r\n]) *("[^"]*(?:""[^"]*)*")', r"\1", body)
    columns, rows = _read_body(path, body.encode(), separator, width, first_row=header + 2)
    return Grid(str(path), names, columns, rows, header + 1, separator)


def _read_text(path: Path, options: FormatOptions | None) -> str:
    encoding = options.encoding if options else "utf-8"
    try:
        return path.read_bytes().decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"--encoding {encoding}: there is no such text encoding.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        option = (
            ", or name its encoding with --encoding (such as cp1252 or utf-16)" if options else ""
        )
        raise InputError(
            f"{path}, row {line}: the file is not {encoding.upper()} text. Save it as 'CSV UTF-8' "
            f"or as .xlsx{option}."
        ) from None


def _detect_separator(lines: list[str]) -> str:
    """Return the separator that splits most rows equally. The comma loses ties."""
    unquoted = re.sub(r'"[^"]*"', "q", "".join(lines))
    filled = [line for line in unquoted.splitlines() if line.strip()]
    if filled and "," not in filled[0] and all(map(_DECIMAL_COMMA.fullmatch, filled[1:])):
        return ";"  # a single column

    def count_consistent_rows(candidate: str) -> int:
        return max(
            Counter(line.count(candidate) for line in filled if candidate in line).values(),
            default=0,
        )

    best = max("\t;|,", key=count_consistent_rows)
    space_separated_count = sum(bool(_SPACE_SEPARATED.fullmatch(line)) for line in filled)
    if 2 * count_consistent_rows(best) < len(filled) <= 2 * space_separated_count:
        return " "
    return best if count_consistent_rows(best) else ","


def _read_body(
    path: Path, body: bytes, separator: str, width: int, first_row: int
) -> tuple[list[pa.Array], np.ndarray]:
    invalid_rows: list[pyarrow.csv.InvalidRow] = []

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        invalid_rows.append(row)
        return "error" if row.text.replace(separator, "").strip() else "skip"

    keys = [str(column) for column in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body or b"\n"),
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=_HEAD_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip_if_blank,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not invalid_rows:
            raise InputError(f"{path}: this is not a CSV file: {error}.") from None
        row = invalid_rows[-1]
        raise InputError(
            f"{path}, row {first_row + row.number - 1}: the table has {width} columns, but this "
            f"row has {row.actual_columns}: {row.text[:60]!r}."
        ) from None
    rows = np.delete(
        np.arange(len(table) + len(invalid_rows)), [row.number - 1 for row in invalid_rows]
    )
    return [column.combine_chunks() for column in table.columns], rows + first_row
