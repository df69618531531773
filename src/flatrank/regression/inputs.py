"""Reading the user's files and options into the data frames that an estimator takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from flatrank.core.errors import InputError
from flatrank.regression import columns
from flatrank.regression.design import Design, check_size, format_names, match_names
from flatrank.regression.row_matching import align_rows, match_id_columns
from flatrank.regression.summary_rows import check_no_summary_rows
from flatrank.tables import FormatOptions, Table, read_table

MAX_FILE_BYTES = 250_000_000
_NA_ADVICE = "Correct it, or give it to --na if it means a missing value."


@dataclass(frozen=True)
class ReadOptions:
    """The options of `flatrank fit` that say how to read the columns."""

    outcomes: Sequence[str] = ()
    id: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    table_format: FormatOptions = field(default_factory=FormatOptions)
    drop_incomplete: bool = False


@dataclass
class Inputs:
    """Predictors and outcomes, indexed by their row numbers in the files."""

    x: pd.DataFrame
    y: pd.DataFrame
    id: str | None
    unused_roles: dict[str, str]  # each other column's role
    notes: list[str] = field(default_factory=list)


def read_inputs(x_path: Path, y_path: Path | None, options: ReadOptions) -> Inputs:
    if y_path is None and not options.outcomes:
        raise InputError(f"{x_path}: name the outcomes with --outcomes, or give a second file.")
    x_table = _read_limited_table(x_path, options.table_format)
    y_table = x_table if y_path is None else _read_limited_table(y_path, options.table_format)
    tables = [x_table] if y_path is None else [x_table, y_table]
    for table in tables:
        columns.check_header(table)
    ignored = _resolve_column_options(options.ignore, tables)
    categorical = _resolve_column_options(options.categorical, [x_table])
    outcomes = _resolve_column_options(options.outcomes, [y_table])
    explicit_id = _resolve_column_options([options.id] if options.id else [], tables)
    assigned_names = {*ignored, *categorical, *outcomes}
    ids = [
        [
            name
            for name in table.names
            if name in explicit_id
            or (name not in assigned_names and columns.is_identifier(table, name))
        ]
        for table in tables
    ]
    notes = []
    if y_path is not None:
        y_table = align_rows(x_table, y_table)
        pairs = match_id_columns(x_table, y_table, ids, assigned_names)
        if not pairs and (ids[0] or ids[1]):
            notes.append("The files share no ids, so their rows are paired by position.")
        ids = [[*names, *(pair[side] for pair in pairs)] for side, names in enumerate(ids)]
    unused_roles = dict.fromkeys(ignored, "ignored") | {
        name: "id" for names in ids for name in names
    }
    outcomes = outcomes or [name for name in y_table.names if name not in unused_roles]
    same_file = y_path is None or x_path.samefile(y_path)
    non_predictors = {*unused_roles, *(outcomes if same_file else ())}
    predictors = [name for name in x_table.names if name not in non_predictors]
    for table, names, role in [(x_table, predictors, "predictor"), (y_table, outcomes, "outcome")]:
        if not names:
            raise InputError(f"{table.source}: no column is left to be a {role}.")

    text_names = categorical + [
        n for n in predictors if n not in categorical and columns.is_categorical(x_table, n)
    ]
    advice = f"{_NA_ADVICE} If the column holds categories, name it in --categorical."
    x = _build_frame(x_table, predictors, text_names, advice)
    y = _build_frame(
        y_table, outcomes, [], f"{_NA_ADVICE} If the column is not an outcome, name it in --ignore."
    )
    values = np.column_stack([x.drop(columns=text_names, errors="ignore"), y]).astype(float)
    check_no_summary_rows([x_table, y_table][: len(tables)], values, has_outcomes=True)
    notes += _describe_reading(unused_roles, [(x_table, x), (y_table, y)])
    inputs = Inputs(x, y, next(iter(explicit_id + ids[0]), None), unused_roles, notes)
    if options.drop_incomplete:
        _drop_incomplete(inputs)
    return inputs


def read_predictors(
    path: Path, design: Design, table_format: FormatOptions
) -> tuple[pd.DataFrame, Table]:
    """Return the predictors of `design`, typed as in the fit, and the table that holds them."""
    table = _read_limited_table(path, table_format)
    names = match_names(design.names, table.names, f"{table.source}, row {table.header_row}")
    text_names = [
        column_name
        for name, column_name in zip(design.names, names, strict=True)
        if name in design.levels
    ]
    frame = _build_frame(table, names, text_names, "It was a numeric column in the fit.")
    values = frame.drop(columns=text_names).to_numpy(float)
    check_no_summary_rows([table], values, has_outcomes=False)
    return frame, table


def _read_limited_table(path: Path, table_format: FormatOptions) -> Table:
    table = read_table(path, table_format, max_bytes=MAX_FILE_BYTES)
    check_size(len(table), len(table.names), table.source)
    return table


def _resolve_column_options(options: Sequence[str], tables: list[Table]) -> list[str]:
    """Resolve repeated or comma-separated column options. A name may contain a comma."""
    column_names = {name for table in tables for name in table.names}
    parts = [p.strip() for o in options for p in ([o] if o in column_names else o.split(","))]
    source = " and ".join(f"{table.source}, row {table.header_row}" for table in tables)
    return match_names(dict.fromkeys(filter(None, parts)), column_names, source)


def _build_frame(
    table: Table, names: list[str], text_names: list[str], advice: str
) -> pd.DataFrame:
    typed_columns: dict[str, Any] = {
        name: columns.parse_text_column(table, name)
        if name in text_names
        else columns.parse_number_column(table, name, advice)
        for name in names
    }
    frame = pd.DataFrame(typed_columns, index=table.rows)
    frame.attrs["source"] = table.source
    return frame


def _describe_reading(
    unused_roles: dict[str, str], frames: list[tuple[Table, pd.DataFrame]]
) -> list[str]:
    """Return a note on each decision about a column that the user may not expect."""
    numeric = [
        (table, frame, name) for table, frame in frames for name in frame.select_dtypes("number")
    ]
    names_by_note = {
        "Columns left out as row ids: {}.": [n for n, role in unused_roles.items() if role == "id"],
        "Columns left out by --ignore: {}.": [
            n for n, role in unused_roles.items() if role != "id"
        ],
        "Percentages read as fractions, so 50% is 0.5: {}.": [
            name for table, _, name in numeric if table.is_percentage(name)
        ],
        "Columns that count the rows, but are fitted: {}. Name an id in --id.": [
            name for _, frame, name in numeric if columns.is_row_counter(frame[name].to_numpy())
        ],
    }
    return [
        note.format(format_names([name or "(row names)" for name in names]))
        for note, names in names_by_note.items()
        if names
    ]


def _drop_incomplete(inputs: Inputs) -> None:
    incomplete = inputs.x.isna().any(axis=1).to_numpy()
    if incomplete.all():
        name = inputs.x.isna().sum().idxmax()
        raise InputError(
            f"{inputs.x.attrs['source']}: every row lacks a predictor, most often '{name}'."
        )
    if incomplete.any():
        rows = ", ".join(map(str, inputs.x.index[incomplete]))
        inputs.notes.append(f"Rows left out because they lack a predictor: {rows}.")
        inputs.x, inputs.y = inputs.x[~incomplete], inputs.y[~incomplete]
