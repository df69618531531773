"""Excel workbooks, as columns of text."""

import re
import warnings
import zipfile
from collections.abc import Iterable
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pyarrow as pa
from openpyxl.utils import range_boundaries

from flatrank.core.errors import InputError, suggest_alternative
from flatrank.tables.grid import Grid
from flatrank.tables.header import HEAD_ROWS, find_header

MAX_UNPACKED_BYTES = 200_000_000  # about four million cells, which take half a minute to read
# openpyxl's streaming reader does not expose these, so they are found in the sheet's XML.
_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_HIDDEN_ROW = re.compile(rb'<row (?=[^>]*hidden="(?:1|true)")[^>]*?\br="(\d+)"')
_UNCALCULATED_FORMULA = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def read_workbook(path: Path, sheet: str | None) -> Grid | None:
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path}: the workbook unpacks to {unpacked / 1e6:,.0f} MB, and the limit is "
                f"{MAX_UNPACKED_BYTES / 1e6:,.0f} MB. Save the table as CSV."
            )
        # openpyxl warns about styles and extensions, which do not touch the values.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook,
        ):
            worksheet = _choose_sheet(path, workbook, sheet)
            cells = [_format_cells(row) for row in worksheet.iter_rows(values_only=True)]
            with worksheet._get_source() as file:
                markup = file.read()
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise InputError(f"{path}: this is not an .xlsx workbook ({error}).") from None
    source = f"{path}, sheet '{worksheet.title}'"
    _check_cells_are_visible(source, markup, cells)
    header = find_header(cells[:HEAD_ROWS])
    if header is None:
        return None
    _fill_merged_cells(markup, cells, header + 1)
    columns = list(zip_longest(*cells[header:], fillvalue=""))
    return Grid(
        source=source,
        names=[column[0] for column in columns],
        columns=[pa.array(column[1:], pa.string()) for column in columns],
        rows=np.arange(header + 2, len(cells) + 1),
        header_row=header + 1,
        separator="",
    )


def _check_cells_are_visible(source: str, markup: bytes, cells: list[list[str]]) -> None:
    """Raise `InputError` where the stored values differ from what a spreadsheet program shows."""
    if references := _UNCALCULATED_FORMULA.findall(markup):
        raise InputError(
            f"{source}, cell {references[0].decode()}: {len(references):,} cell(s) hold a formula "
            "with no stored value. Open the workbook in a spreadsheet program and save it."
        )
    for row in map(int, _HIDDEN_ROW.findall(markup)):
        if row <= len(cells) and any(cells[row - 1]):
            raise InputError(
                f"{source}, row {row}: this row is hidden or filtered out. Show the hidden rows "
                "to include them, or delete them."
            )


def _fill_merged_cells(markup: bytes, cells: list[list[str]], header_row: int) -> None:
    """Copy the value of each merged range below the header into all of its cells."""
    width = max(map(len, cells))
    for reference in _MERGED_RANGE.findall(markup):
        first_column, first_row, last_column, last_row = range_boundaries(reference.decode())
        if header_row < first_row <= len(cells) and first_column <= len(cells[first_row - 1]):
            value, stop = cells[first_row - 1][first_column - 1], min(last_column, width)
            for row in cells[first_row - 1 : last_row]:
                row.extend([""] * (stop - len(row)))
                row[first_column - 1 : stop] = [value] * (stop - first_column + 1)


def _choose_sheet(path: Path, workbook: Any, name: str | None) -> Any:
    """Return the named sheet, or else the first visible one that holds a table."""
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs record a wrong size
    if name is None:
        visible = [sheet for sheet in sheets.values() if sheet.sheet_state == "visible"] or [
            *sheets.values()
        ]
        return next(filter(_holds_table, visible), visible[0])
    if name not in sheets:
        raise InputError(f"{path}: there is no sheet '{name}'.{suggest_alternative(name, sheets)}")
    return sheets[name]


def _holds_table(sheet: Any) -> bool:
    head = sheet.iter_rows(max_row=HEAD_ROWS, values_only=True)
    return sum(any(isinstance(cell, int | float) for cell in row) for row in head) > 2


def _format_cells(row: Iterable[Any]) -> list[str]:
    return [
        "" if cell is None else str(cell).upper() if isinstance(cell, bool) else str(cell)
        for cell in row
    ]
