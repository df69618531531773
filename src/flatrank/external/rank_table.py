"""A table of ranks made elsewhere."""

import numpy as np

from flatrank.core.errors import InputError
from flatrank.external.columns import grid_cells, need_column, numbered
from flatrank.simulation.matching import check_count
from flatrank.stats.ranks import MISSING
from flatrank.storage.records import Records
from flatrank.tables import Table

# With ranks from 0, this many ones and no zero come by chance in under 1 table of 500.
_SUSPICIOUS_ONES = 7


def read_ranks(table: Table, base: int | None) -> Records:
    """Ranks run from `base` to max_rank. If none is given it is 0, unless the table says not."""
    rank_name, max_name = need_column(table, "rank"), need_column(table, "max_rank")
    simulations, names, cells = grid_cells(table)
    check_count(len(names), table.source)
    ranks, highest, lowest = table.get_numbers(rank_name), table.get_numbers(max_name), base or 0
    known = ~np.isnan(ranks)
    if base is None and not (ranks == 0).any() and (ranks == 1).sum() >= _SUSPICIOUS_ONES:
        raise InputError(
            f"{table.source}: no rank is 0, though {(ranks == 1).sum():,} are 1. Say where the "
            "ranks start, with --rank-base 0 or --rank-base 1. max_rank is the highest possible."
        )
    with np.errstate(invalid="ignore"):
        bad_highest = ~((highest % 1 == 0) & (highest > lowest) & (highest < 2**31))
        bad_rank = ~((ranks % 1 == 0) & (ranks >= lowest) & (ranks <= highest))
    from_one = " If ranks start at 1, give --rank-base 1." if base is None else ""
    for name, bad, rule in (
        (max_name, bad_highest, f"must be a whole number above {lowest}."),
        (rank_name, bad_rank, f"must be a whole number from {lowest} to max_rank.{from_one}"),
    ):
        if (bad & known).any():
            at = int((bad & known).argmax())
            raise InputError(
                f"{table.format_location(at, name)}: {table.get_text(name)[at]!r} {rule}"
            )
    columns = {
        "simulation": np.array(numbered(simulations)),
        "rank": np.where(known, ranks - lowest, MISSING)[cells],
        "max_rank": np.where(known, highest - lowest, 0)[cells],
    }
    return Records(columns, tuple(names), ranked=True)
