"""The stored results of simulations: a table with a row for each. One simulation is one row."""

import pickle
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from flatrank.core.errors import InputError
from flatrank.core.types import Status
from flatrank.stats.ranks import MISSING_RANK

# A sparse column is kept for the first `MIN_SPARSE_ROW_COUNT` simulations, and for later ones
# while the column has at most `MAX_SPARSE_VALUE_COUNT` values.
MIN_SPARSE_ROW_COUNT, MAX_SPARSE_VALUE_COUNT = 2048, 1 << 23
_MAX_LABEL_COUNT = 1 << 15  # data whose names vary would otherwise add labels without limit


class ColumnType(NamedTuple):
    dtype: Any
    default: Any  # the value where a simulation has none
    label_field: str = ""  # the field of `Records` that names the values of one row


class VariableStatistic(NamedTuple):
    """A sum over the elements of a variable: of their scores, squares, or products with `other`."""

    kind: str  # "sum", "squares" or "products"
    variable: str
    other: str = ""


OUTCOME_COLUMNS = {
    "simulation": ColumnType(np.int64, 0),
    "status": ColumnType(object, Status.OK.value),
    "reason": ColumnType(object, ""),
    "limiting": ColumnType(object, ""),
    "min_ess": ColumnType(np.float64, np.nan),
    "max_rhat": ColumnType(np.float64, np.nan),
    "divergences": ColumnType(np.int64, 0),
    "draws": ColumnType(np.int64, 0),
    "extensions": ColumnType(np.int64, 0),
    "seconds": ColumnType(np.float64, np.nan),
    "pair_max_rank": ColumnType(np.int64, 0),  # also that of `variable_rank` and `pointwise_rank`
    "omitted_data": ColumnType(np.int64, 0),
}
MATRIX_COLUMNS = {
    "rank": ColumnType(np.int32, MISSING_RANK, "names"),
    "max_rank": ColumnType(np.int32, 0, "names"),
    "truth": ColumnType(np.float64, np.nan, "names"),
    "mean": ColumnType(np.float64, np.nan, "names"),
    "sd": ColumnType(np.float64, np.nan, "names"),
    "ess": ColumnType(np.float32, np.nan, "names"),
    "pooled_mean": ColumnType(np.float64, np.nan, "names"),
    "one_value": ColumnType(np.int8, 0, "names"),
    "has_ties": ColumnType(np.int8, 1, "names"),
    "reference_rank": ColumnType(np.int16, MISSING_RANK, "names"),
    "pair_rank": ColumnType(np.int16, MISSING_RANK, "pairs"),
    "variable_rank": ColumnType(np.int16, MISSING_RANK, "variable_statistics"),
    "log_marginal": ColumnType(np.float64, np.nan, "model_names"),
    "log_marginal_error": ColumnType(np.float64, np.nan, "model_names"),
}
# Arrays of objects, each of which is a simulation's vector or None.
SPARSE_COLUMNS = {
    "data": ColumnType(np.float64, np.nan, "data_names"),
    "pointwise_rank": ColumnType(np.int16, MISSING_RANK, "pointwise_names"),
}
_UNION_FIELDS = (
    "data_names",
    "pointwise_names",
    "variable_statistics",
    "unranked_names",
    "untested_names",
    "unreadable_names",
    "model_names",
)


@dataclass(frozen=True)
class Records:
    """`columns` is keyed by stored column name. `combine_records` fills in absent columns."""

    columns: dict[str, Any]
    names: Sequence[str] = ()
    is_ranked: bool = False  # if not, `names` are those of the truth, and only `truth` is filled
    data_names: Sequence[str] = ()
    pairs: np.ndarray = field(default_factory=lambda: np.empty((0, 2), dtype=int))
    unranked_names: Sequence[str] = ()  # variables in only one of truth and posterior
    untested_names: Sequence[str] = ()  # the unranked variables that rule out a pass
    unreadable_names: Sequence[str] = ()  # data that could not be converted to numbers
    pointwise_names: Sequence[str] = ()
    variable_statistics: Sequence[VariableStatistic] = ()
    model_names: Sequence[str] = ()  # of a `models` study, whose `names` are the same

    def __len__(self) -> int:
        return len(self.columns["simulation"])

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[column]

    def __reduce__(self) -> tuple[Any, ...]:
        # Thousands of labels repeat in every record, so each process converts them only once.
        labels = tuple((name, tuple(getattr(self, name))) for name in ("names", *_UNION_FIELDS))
        return _unpickle_records, (self.columns, self.is_ranked, self.pairs, _dump_labels(labels))

    def select_rows(self, selection: np.ndarray | slice) -> "Records":
        return replace(self, columns={name: v[selection] for name, v in self.columns.items()})

    def stack_sparse_column(self, column: str, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return which of the rows in `mask` have a vector, as indices among them, and a matrix."""
        vectors, column_type = self[column][mask], SPARSE_COLUMNS[column]
        indices = np.flatnonzero([vector is not None for vector in vectors])
        matrix = np.array(vectors[indices].tolist(), column_type.dtype)
        return indices, matrix.reshape(len(indices), len(getattr(self, column_type.label_field)))

    def with_outcome(self, **values: Any) -> "Records":
        """Return this one-row table with outcome columns set."""
        return replace(self, columns=self.columns | {name: [v] for name, v in values.items()})

    def with_data(
        self,
        names: Sequence[str],
        values: np.ndarray,
        omitted_count: int = 0,
        unreadable_names: Sequence[str] = (),
    ) -> "Records":
        """Return this one-row table with the result of `compute_data_features`."""
        columns = self.columns | {"omitted_data": [omitted_count]}
        record = replace(self, columns=columns, unreadable_names=unreadable_names)
        return record.with_sparse_vector("data", names, values)

    def with_sparse_vector(
        self, column: str, names: Sequence[str], values: np.ndarray
    ) -> "Records":
        """Return this one-row table with `values`, unless its simulation is past the limit."""
        if not names or self["simulation"][0] >= max(
            MIN_SPARSE_ROW_COUNT, MAX_SPARSE_VALUE_COUNT // len(names)
        ):
            return self
        labels: dict[str, Any] = {SPARSE_COLUMNS[column].label_field: names}
        return replace(self, columns=self.columns | {column: [values]}, **labels)


def combine_records(parts: Sequence[Records]) -> Records:
    """Concatenate `parts` into one table with every column, matching their values by label."""
    ranked_parts = [part for part in parts if part.is_ranked]
    template = max(ranked_parts or parts, key=lambda part: len(part.names), default=Records({}))
    for part in ranked_parts:
        if part.names != template.names:
            raise _create_shape_error(template, part)
    labels: dict[str, Any] = {
        name: _merge_labels([getattr(part, name) for part in parts]) for name in _UNION_FIELDS
    }
    combined = replace(template, columns={}, **labels)
    offsets = np.cumsum([0, *map(len, parts)]).tolist()
    for name, (dtype, default, label_field) in (OUTCOME_COLUMNS | MATRIX_COLUMNS).items():
        width = [len(getattr(combined, label_field))] if label_field else []
        combined.columns[name] = np.full((offsets[-1], *width), default, dtype)
    for name in SPARSE_COLUMNS:
        combined.columns[name] = np.full(offsets[-1], None, object)
    for part, start in zip(parts, offsets, strict=False):
        _copy_rows(part, combined, start)
    return combined


def _copy_rows(part: Records, combined: Records, start: int) -> None:
    rows = slice(start, start + len(part))
    index_maps = {
        name: _match_labels(getattr(part, name), getattr(combined, name))
        for name in ("names", "variable_statistics", "data_names", "pointwise_names")
    }
    for name, values in part.columns.items():
        if name in OUTCOME_COLUMNS:
            combined[name][rows] = values
        elif name in MATRIX_COLUMNS:
            if index_map := index_maps.get(MATRIX_COLUMNS[name].label_field):
                combined[name][rows, index_map[1]] = values[:, index_map[0]]
            else:
                combined[name][rows, : values.shape[1]] = values
        else:
            dtype, default, label_field = SPARSE_COLUMNS[name]
            for row, vector in enumerate(values, start):
                combined[name][row] = vector
                if vector is not None and (index_map := index_maps[label_field]):
                    combined[name][row] = np.full(
                        len(getattr(combined, label_field)), default, dtype
                    )
                    combined[name][row][index_map[1]] = vector[index_map[0]]


def _merge_labels(groups: list[Sequence[Hashable]]) -> Sequence[Hashable]:
    distinct_groups = list({id(group): group for group in groups if group}.values())
    if len(distinct_groups) == 1:
        return distinct_groups[0]
    labels = dict.fromkeys(label for group in dict.fromkeys(distinct_groups) for label in group)
    return tuple(labels)[:_MAX_LABEL_COUNT]


def _match_labels(
    source: Sequence[Hashable], target: Sequence[Hashable]
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the indices of the common labels in both sequences, or None if they are equal."""
    if source is target or source == target:
        return None
    positions = _index_labels(target) if source else {}
    target_indices = np.array([positions.get(label, -1) for label in source], int)
    source_indices = np.flatnonzero(target_indices >= 0)
    return source_indices, target_indices[source_indices]


@lru_cache(maxsize=4)
def _index_labels(labels: Sequence[Hashable]) -> dict[Hashable, int]:
    return {label: index for index, label in enumerate(labels)}


_dump_labels = lru_cache(maxsize=8)(pickle.dumps)
_load_labels = lru_cache(maxsize=8)(pickle.loads)


def _unpickle_records(
    columns: dict[str, Any], is_ranked: bool, pairs: np.ndarray, labels: bytes
) -> Records:
    return Records(columns, is_ranked=is_ranked, pairs=pairs, **dict(_load_labels(labels)))


def _create_shape_error(first: Records, second: Records) -> InputError:
    name = min(set(first.names) ^ set(second.names), default=first.names[0])
    low, high = sorted([first["simulation"][0], second["simulation"][0]])
    return InputError(
        f"'{name}' is ranked in only one of the simulations near {low} and {high}. A quantity "
        "must have one shape in all simulations: leave it out with `quantities`, or rank a "
        "summary of it with `derived`."
    )
