"""Reads a table of true values, and pairs its rows with fits."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from flatrank.core.errors import InputError
from flatrank.core.types import Variables
from flatrank.core.variables import flatten_variables, list_element_names, split_complex
from flatrank.external.columns import (
    check_unique_rows,
    factorize_column,
    find_column,
    index_long_table,
    read_value_columns,
)
from flatrank.external.element_matching import (
    Element,
    VariableMatch,
    format_element,
    match_elements,
    parse_element,
)
from flatrank.external.fits import FULL_PRECISION_DIGITS, ExternalFit
from flatrank.tables import Table

# For each posterior variable: its name, its shape, and its coordinates if it has any.
_Layout = tuple[tuple[str, tuple[int, ...], tuple[tuple[str, ...], ...]], ...]


class TruthTable:
    """One row per simulation, or a long table of simulation, quantity and truth.

    Attributes: `labels` of the simulations, and `display_names`, which maps the names of matched
    elements (from 1, as in Stan) to the names in the user's files.
    """

    def __init__(self, table: Table) -> None:
        self._source = table.source
        value_column = find_column(table, "truth")
        if value_column and find_column(table, "quantity"):
            self.labels, names, rows = index_long_table(table)
            self._values = table.get_numbers(value_column)[rows]
        else:
            self.labels, codes = factorize_column(table, "simulation")
            check_unique_rows(table, codes, "simulation")
            columns = read_value_columns(table, ["simulation"])
            names, self._values = list(columns), np.column_stack(list(columns.values()))
            self._values = self._values[codes.argsort()]
        self._elements = [parse_element(name) for name in names]
        self.display_names: dict[str, str] = {}
        self._plan_matching = lru_cache(maxsize=4)(self._compute_matching)

    def pair_fits(self, fits: Iterable[ExternalFit]) -> Iterator[tuple[Variables, ExternalFit]]:
        """Yield the truth and the fit of every simulation, with variables of equal shapes."""
        rows = {label: row for row, label in enumerate(self.labels)}
        failures = {label: f"there are no draws of simulation {label}" for label in rows}
        matches: list[tuple[VariableMatch, tuple[int, ...]]] = []
        for fit in fits:
            if fit.simulation not in rows:
                raise InputError(f"{self._source} has no row for simulation {fit.simulation}.")
            if fit.error:
                failures[fit.simulation] = fit.error
                continue
            failures.pop(fit.simulation, None)
            draws = split_complex(fit.draws)
            layout = tuple((n, a.shape[2:], fit.coordinates.get(n, ())) for n, a in draws.items())
            matches, unmatched_truth, unmatched_draws = self._plan_matching(layout)
            truth_row = _round_values(self._values[rows[fit.simulation]], fit.significant_digits)
            truth = _select_truth(truth_row, matches)
            truth |= {name: truth_row[indices] for name, indices in unmatched_truth.items()}
            yield truth, replace(fit, draws=_select_draws(draws, matches, unmatched_draws))
        for label, error in failures.items():
            yield _select_truth(self._values[rows[label]], matches), ExternalFit(label, error=error)

    def _compute_matching(
        self, layout: _Layout
    ) -> tuple[
        list[tuple[VariableMatch, tuple[int, ...]]], dict[str, list[int]], dict[str, list[int]]
    ]:
        """Return the matches with their shapes, and each side's other elements by variable."""
        elements = [element for variable in layout for element in _list_elements(*variable)]
        matches = match_elements(self._elements, elements, self._source)
        shapes = [match.get_shape() for match in matches]
        for match, shape in zip(matches, shapes, strict=True):
            stan_names = list_element_names(((match.variable, shape),))
            for name, labels in zip(stan_names, match.labels, strict=True):
                self.display_names[name] = format_element(match.variable, labels)
        return (
            list(zip(matches, shapes, strict=True)),
            _group_unmatched(self._elements, [match.truth_indices for match in matches]),
            _group_unmatched(elements, [match.posterior_indices for match in matches]),
        )


def _list_elements(
    name: str, shape: tuple[int, ...], coordinates: tuple[tuple[str, ...], ...]
) -> list[Element]:
    if not coordinates:
        return [parse_element(element) for element in list_element_names(((name, shape),))]
    return [
        Element(format_element(name, labels), name, labels, position)
        for labels, position in zip(itertools.product(*coordinates), np.ndindex(shape), strict=True)
    ]


def _group_unmatched(elements: list[Element], matched: list[list[int]]) -> dict[str, list[int]]:
    matched_indices, groups = set(itertools.chain(*matched)), dict[str, list[int]]()
    for index, element in enumerate(elements):
        if index not in matched_indices:
            groups.setdefault(element.variable, []).append(index)
    return groups


def _round_values(values: np.ndarray, digits: int) -> np.ndarray:
    """Round as the draws were rounded, so that a constant quantity equals its draws."""
    if digits >= FULL_PRECISION_DIGITS:
        return values
    return np.array([float(f"{value:.{digits}g}") for value in values.tolist()])


def _select_truth(
    row: np.ndarray, matches: list[tuple[VariableMatch, tuple[int, ...]]]
) -> Variables:
    return {
        match.variable: _reshape_elements(row[match.truth_indices], shape)
        for match, shape in matches
    }


def _select_draws(
    draws: Variables,
    matches: list[tuple[VariableMatch, tuple[int, ...]]],
    unmatched_indices: dict[str, list[int]],
) -> Variables:
    values = np.moveaxis(flatten_variables(draws, leading_axis_count=2)[1], 0, -1)
    selected = {
        match.variable: _reshape_elements(values[..., match.posterior_indices], shape)
        for match, shape in matches
    }
    for name, indices in unmatched_indices.items():
        selected[name] = values[..., indices if len(indices) > 1 else indices[0]]
    # Single precision is restored, so that the truth is compared in it too.
    for name in selected.keys() & draws.keys():
        if draws[name].dtype == np.float32:
            selected[name] = selected[name].astype(np.float32)
    return selected


def _reshape_elements(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Give the last axis `shape`. For a scalar it is summed, which only affects `log_lik`."""
    return values.reshape(*values.shape[:-1], *shape) if shape else np.asarray(values.sum(axis=-1))
