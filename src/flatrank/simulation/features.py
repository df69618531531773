"""The elements and summaries of a simulation's data that its ranks are tested against."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from flatrank.core.types import Variables
from flatrank.core.variables import Shapes, format_element_name, split_complex, to_numeric_array

MAX_ELEMENTS = 64
MAX_VARIABLES = 16
MAX_COLUMNS = 8  # of each table, for means and covariances
MAX_COVARIANCES = 64


def compute_data_features(
    simulated: Mapping[str, Any], fixed: Mapping[str, Any]
) -> tuple[tuple[str, ...], np.ndarray]:
    """Names and values. Fixed data count only in covariances, as a design does with an outcome."""
    varying = _arrays(simulated)
    names: list[str] = []
    values = [np.zeros(0)]
    for name, array in varying.items():
        labels, positions = _elements(name, array.shape, MAX_ELEMENTS // len(varying))
        names += labels
        values.append(array.ravel()[positions])
        if array.size > 1:
            names += [f"{summary}({name})" for summary in ("mean", "sd", "min", "max")]
            values.append(np.array([array.mean(), array.std(), array.min(), array.max()]))
    tables = varying | {k: v for k, v in _arrays(fixed).items() if k not in simulated}
    for rows in dict.fromkeys(len(a) for a in varying.values() if a.ndim and len(a) > 1):
        group = {k: a for k, a in tables.items() if a.ndim and len(a) == rows}
        shapes = tuple((name, array.shape[1:]) for name, array in group.items())
        labels, means, first, second = _crossed(shapes, len(group.keys() & varying.keys()))
        if labels:
            columns = np.hstack([a.reshape(rows, -1)[:, :MAX_COLUMNS] for a in group.values()])
            centre = columns.mean(axis=0)
            centred = columns - centre
            names += labels
            values += [centre[means], (centred.T @ centred)[first, second] / rows]
    return tuple(names), np.concatenate(values)


def _arrays(values: Mapping[str, Any]) -> Variables:
    arrays = {k: a for k, v in values.items() if (a := to_numeric_array(v)) is not None and a.size}
    kept = list(split_complex(arrays).items())[:MAX_VARIABLES]
    return {name: array.astype(float, copy=False) for name, array in kept}


@lru_cache(maxsize=256)
def _elements(name: str, shape: tuple[int, ...], most: int) -> tuple[list[str], np.ndarray]:
    """The first and the last elements, since loops go wrong at their ends."""
    size = int(np.prod(shape))
    positions = np.union1d(np.arange(size)[: most - most // 4], np.arange(size)[-(most // 4) :])
    return [format_element_name(name, np.unravel_index(at, shape)) for at in positions], positions  # type: ignore[arg-type]


@lru_cache(maxsize=64)
def _crossed(shapes: Shapes, simulated: int) -> tuple[list[str], list[int], list[int], list[int]]:
    """Labels, the columns whose means are kept, and the pairs whose covariances are."""
    columns = [
        (owner, format_element_name(name, index).replace(f"{name}[", f"{name}[:,", 1), bool(shape))
        for owner, (name, shape) in enumerate(shapes)
        for index, _ in zip(np.ndindex(shape), range(MAX_COLUMNS), strict=False)
    ]
    means = [at for at, (owner, _, wide) in enumerate(columns) if wide and owner < simulated]
    pairs = [(i, j) for j in range(len(columns)) for i in range(j) if columns[i][0] < simulated]
    # Across variables first: that is where a regression's information lies.
    pairs = sorted(pairs, key=lambda p: columns[p[0]][0] == columns[p[1]][0])[:MAX_COVARIANCES]
    labels = [f"mean({columns[at][1]})" for at in means]
    labels += [f"cov({columns[i][1]}, {columns[j][1]})" for i, j in pairs]
    return labels, means, [i for i, _ in pairs], [j for _, j in pairs]
