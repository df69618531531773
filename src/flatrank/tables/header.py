"""Finding the header among a file's first rows, below any title or export details."""

import re

from flatrank.tables.table import NUMBER

HEAD_ROWS = 60


def find_header(head: list[list[str]]) -> int | None:
    """The index of the first row that names every well-filled column, or None if all are empty."""
    filled = {
        index: {column for column, cell in enumerate(row) if cell.strip()}
        for index, row in enumerate(head)
    }
    filled = {index: columns for index, columns in filled.items() if columns}
    if not filled:
        return None
    # The lower half is data even under a long preamble.
    body = list(filled.values())[len(filled) // 2 :]
    dense = sorted(c for c in set().union(*body) if 2 * sum(c in row for row in body) > len(body))
    named = set(dense[1:] or dense)  # a column of row names needs no name
    first = next((index for index, columns in filled.items() if named <= columns), min(filled))
    # A header with an empty cell is not a title; skipping it would lose the first row of data.
    previous_width = len(filled.get(first - 1, ()))
    has_number = any(re.match(NUMBER, cell.strip().replace(",", ".")) for cell in head[first])
    if 2 * previous_width >= len(dense) and (previous_width > 2 or has_number) and previous_width:
        return first - 1
    return first
