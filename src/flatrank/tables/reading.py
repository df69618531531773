"""Reading a file into a table with one header, named columns and no empty rows."""

import unicodedata
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flatrank.core.errors import InputError
from flatrank.tables.delimited import read_delimited
from flatrank.tables.grid import Grid
from flatrank.tables.options import FormatOptions
from flatrank.tables.table import Table

MAX_BYTES = 2_000_000_000


def read_table(
    path: Path | str, options: FormatOptions | None = None, *, max_bytes: int = MAX_BYTES
) -> Table:
    """Read a delimited text file or an .xlsx workbook. Without `options`, messages name none."""
    if options and options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {options.decimal!r}.")
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: {'this is a directory' if path.is_dir() else 'no such file'}.")
    if (size := path.stat().st_size) > max_bytes:
        raise InputError(
            f"{path}: the file has {size / 1e6:,.0f} MB, and the limit is "
            f"{max_bytes / 1e6:,.0f} MB."
        )
    suffix = path.suffix.lower()
    if suffix in {".xls", ".ods", ".numbers", ".parquet", ".gz", ".zip"}:
        raise InputError(f"{path}: {suffix} files are not read. Save the table as .xlsx or CSV.")
    if suffix in {".xlsx", ".xlsm"} and size:
        from flatrank.tables.workbook import read_workbook  # openpyxl is slow to import

        grid = read_workbook(path, options.sheet if options else None)
    else:
        grid = read_delimited(path, options)
    if grid is None:
        raise InputError(f"{path}: the file is empty.")
    return _build_table(grid, options)


def _build_table(grid: Grid, options: FormatOptions | None) -> Table:
    columns: dict[str, pa.Array] = {}
    filled_rows = np.zeros(len(grid.rows), dtype=bool)
    header = f"{grid.source}, row {grid.header_row}"
    for position, (heading, untrimmed) in enumerate(zip(grid.names, grid.columns, strict=True), 1):
        name = " ".join(unicodedata.normalize("NFC", heading).split())
        cells = pc.utf8_trim_whitespace(untrimmed)
        filled = pc.binary_length(cells).to_numpy() > 0
        if not name and not filled.any():
            continue
        if not name and columns:
            raise InputError(
                f"{header}: column {position} has no name, but holds "
                f"{cells[filled.argmax()].as_py()!r} in row {grid.rows[filled.argmax()]}."
            )
        if name in columns:
            raise InputError(f"{header}: column {position} repeats the name '{name}'.")
        columns[name] = cells
        filled_rows |= filled
    if not filled_rows.any():
        raise InputError(f"{header}: there are no rows of data below the header.")
    if not filled_rows.all():
        keep = pa.array(filled_rows)
        columns = {name: cells.filter(keep) for name, cells in columns.items()}
    rows = grid.rows[filled_rows]
    trailing_row_count = int(grid.rows[-1] - rows[-1])
    return Table(
        grid.source,
        columns,
        rows,
        grid.header_row,
        trailing_row_count,
        grid.separator,
        options,
    )
