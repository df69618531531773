"""Batches: immutable Parquet files of records."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from flatrank.core.files import write_atomically
from flatrank.storage.layout import FORMAT, check_format
from flatrank.storage.records import (
    MATRIX_COLUMNS,
    OUTCOME_COLUMNS,
    SPARSE_COLUMNS,
    Records,
    VariableStatistic,
    combine_records,
)

# The stored key of each list of names, by field of `Records`. Format 1 has the first three.
_NAME_KEYS = {
    "names": "names",
    "data_names": "data_names",
    "unranked_names": "unranked",
    "untested_names": "untested",
    "unreadable_names": "unreadable",
    "pointwise_names": "pointwise_names",
    "model_names": "model_names",
}


class DamagedBatchError(Exception):
    """A batch file is truncated, or fails its checksums."""


def write_batch(path: Path, records: Records, peak_memory_mb: int = 0) -> None:
    """Write `records`, which must come from `combine_records`."""
    columns = {}
    for name, values in records.columns.items():
        if name in OUTCOME_COLUMNS:
            columns[name] = pa.array(values)
        elif name in SPARSE_COLUMNS:
            item_type = pa.from_numpy_dtype(SPARSE_COLUMNS[name].dtype)
            columns[name] = pa.array(values, pa.list_(item_type))
        elif values.shape[1]:
            columns[name] = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    metadata = {key: getattr(records, name) for name, key in _NAME_KEYS.items()} | {
        "format": FORMAT,
        "ranked": records.is_ranked,
        "pairs": records.pairs.tolist(),
        "variable_statistics": records.variable_statistics,
        "peak_memory_mb": peak_memory_mb,
    }
    table = pa.Table.from_arrays(
        list(columns.values()), list(columns), metadata={"flatrank": json.dumps(metadata)}
    )
    with write_atomically(path) as temp_path:
        pq.write_table(
            table, temp_path, use_dictionary=False, write_statistics=False, write_page_checksum=True
        )


def read_batch(
    path: Path, column_names: Sequence[str] | None = None
) -> tuple[Records, dict[str, Any]]:
    """Return the records, with all columns or those in `column_names`, and the file's metadata."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read(column_names, use_threads=False)
            metadata = json.loads(file.schema_arrow.metadata[b"flatrank"])
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
        if isinstance(error, OSError) and error.errno:
            raise  # an I/O or permission error says nothing about the file's content
        raise DamagedBatchError(str(error)) from error
    check_format(metadata["format"], path)
    labels: dict[str, Any] = {
        name: tuple(metadata.get(key, ())) for name, key in _NAME_KEYS.items()
    }
    records = Records(
        {name: _convert_column(name, table[name]) for name in table.column_names},
        is_ranked=metadata["ranked"],
        pairs=np.array(metadata["pairs"], dtype=int).reshape(-1, 2),
        variable_statistics=tuple(
            VariableStatistic(*label) for label in metadata.get("variable_statistics", ())
        ),
        **labels,
    )
    return records, metadata


def _convert_column(name: str, column: pa.ChunkedArray) -> np.ndarray:
    """Return a column as `Records` holds it. pyarrow's `to_numpy` would import pandas."""
    array = column.combine_chunks() if column.num_chunks != 1 else column.chunk(0)
    if name in OUTCOME_COLUMNS:
        return np.array(array.to_pylist(), OUTCOME_COLUMNS[name].dtype)
    if name in MATRIX_COLUMNS:
        return np.from_dlpack(array.values).reshape(len(array), -1)
    vectors = np.full(len(array), None, object)
    if len(array.values):
        # Format 1 has a vector of fixed size for every simulation.
        is_dense = isinstance(array, pa.FixedSizeListArray)
        rows = (
            np.arange(len(array))
            if is_dense
            else np.diff(np.from_dlpack(array.offsets)).nonzero()[0]
        )
        vectors[rows] = np.fromiter(np.from_dlpack(array.values).reshape(len(rows), -1), object)
    return vectors


def list_batch_files(directory: Path) -> list[Path]:
    """Return the batch files in the order of their simulation indices."""
    matches = ((re.fullmatch(r"(\d+)-(\d+)\.parquet", f.name), f) for f in directory.glob("*"))
    return [file for *_, file in sorted((int(m[1]), int(m[2]), file) for m, file in matches if m)]


def read_intact_batches(
    directory: Path, column_names: Sequence[str] | None = None
) -> Iterator[tuple[Records, dict[str, Any]]]:
    for file in list_batch_files(directory):
        try:
            yield read_batch(file, column_names)
        except DamagedBatchError:
            continue


def read_records(directory: Path) -> Records:
    """Return each stored simulation once, in order of index. Batches may overlap."""
    records = combine_records([part for part, _ in read_intact_batches(directory)])
    _, first_rows = np.unique(records["simulation"], return_index=True)
    is_ordered = np.array_equal(first_rows, np.arange(len(records)))
    return records if is_ordered else records.select_rows(first_rows)
