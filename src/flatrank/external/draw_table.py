"""Reads a table with one row per simulation, chain and draw, and one column per quantity."""

from collections.abc import Iterator

import numpy as np

from flatrank.external.columns import (
    check_unique_rows,
    factorize_column,
    find_column,
    read_value_columns,
)
from flatrank.external.fits import ExternalFit
from flatrank.tables import Table


def read_draw_table(table: Table) -> Iterator[ExternalFit]:
    labels, simulation_codes = factorize_column(table, "simulation")
    _, draw_codes = factorize_column(table, "draw")
    chain_codes = np.zeros_like(draw_codes)
    if find_column(table, "chain"):
        _, chain_codes = factorize_column(table, "chain")
    codes = simulation_codes, chain_codes, draw_codes
    keys = np.ravel_multi_index(codes, [axis.max() + 1 for axis in codes])
    check_unique_rows(table, keys, "simulation, chain and draw")
    columns = read_value_columns(table, ["simulation", "chain", "draw"])
    row_groups = np.split(keys.argsort(), np.bincount(simulation_codes).cumsum()[:-1])
    for label, rows in zip(labels, row_groups, strict=True):
        lengths = np.unique(chain_codes[rows], return_counts=True)[1]
        if lengths.min() < lengths.max():
            error = f"{table.source}: the chains have {lengths.min()} to {lengths.max()} draws."
            yield ExternalFit(label, error=error)
        else:
            rows = rows.reshape(len(lengths), -1)
            yield ExternalFit(label, {name: values[rows] for name, values in columns.items()})
