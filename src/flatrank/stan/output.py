"""Stan's output, as CSV text or as a table of columns, converted to arrays."""

import re
from functools import lru_cache

import numpy as np
import pyarrow as pa
from pyarrow import csv

from flatrank.core.types import FitError, Variables

_READ_OPTIONS = csv.ReadOptions(column_names=["value"], use_threads=False, block_size=1 << 26)
_CONVERT_OPTIONS = csv.ConvertOptions(column_types={"value": pa.float64()}, null_values=[])


def parse_chain(text: bytes) -> tuple[str, np.ndarray]:
    """The header, and the numbers with a row for each draw."""
    blocks, start = [], 0
    while start < len(text):
        if text[start] == ord("#"):
            start = text.find(b"\n", start) + 1 or len(text)
        else:
            end = text.find(b"#", start)
            end = len(text) if end < 0 else end
            blocks.append(text[start:end])
            start = end
    header, _, body = b"".join(blocks).lstrip().partition(b"\n")
    if not body.strip():
        raise FitError("CmdStan wrote no draws.")
    try:
        # As one long column, which is as quick for a wide table as for a narrow one.
        table = csv.read_csv(
            pa.BufferReader(body.replace(b",", b"\n")), _READ_OPTIONS, None, _CONVERT_OPTIONS
        )
        values = np.concatenate([np.from_dlpack(chunk) for chunk in table["value"].chunks])
        return header.decode().strip(), values.reshape(-1, header.count(b",") + 1)
    except ValueError as error:
        raise FitError(f"CmdStan's output is cut short or damaged: {error}") from error


def split_columns(header: str, table: np.ndarray) -> Variables:
    """Split the last axis, of columns, into variables of their declared shapes."""
    variables = {name: table[..., columns] for name, columns in _get_column_layout(header).items()}
    for name in [name for name in variables if name.endswith(".real")]:
        stem = name.removesuffix(".real")
        variables[stem] = variables.pop(name) + 1j * variables.pop(f"{stem}.imag")
    return variables


@lru_cache(maxsize=8)
def _get_column_layout(header: str) -> dict[str, np.ndarray]:
    """For each variable, an array of its shape that holds the column of each element."""
    cells: dict[str, dict[tuple[int, ...], int]] = {}
    for column, label in enumerate(header.split(",")):
        label, part = re.fullmatch(r"(.*?)(\.real|\.imag|)", label).groups()  # type: ignore[union-attr]
        *outer, last = (slot.split(".") for slot in label.split(":"))
        path = [f"{name}[{','.join(index)}]" if index else name for name, *index in outer]
        name = ".".join([*path, last[0]]) + part
        cells.setdefault(name, {})[tuple(int(i) - 1 for i in last[1:])] = column
    layout = {}
    for name, columns in cells.items():
        layout[name] = np.zeros([i + 1 for i in max(columns)], dtype=int)
        for index, column in columns.items():
            layout[name][index] = column
    return layout
