"""Ranking true values among draws made elsewhere, which cannot be sampled for longer."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from flatrank.backends.convergence import assess_convergence
from flatrank.core.config import ProtocolConfig
from flatrank.core.errors import InputError
from flatrank.core.types import Status
from flatrank.external.columns import (
    find_column,
    grid_cells,
    labels,
    numbered,
    refuse_repeats,
    value_columns,
)
from flatrank.external.draw_files import Posterior
from flatrank.simulation.matching import align_draws
from flatrank.simulation.record import create_failure_record, create_ranked_record
from flatrank.storage.records import Records
from flatrank.tables import Table

_MOST_DRAWS, _LEAST_ESS = 127, 30


def rank_draws(posteriors: Iterable[Posterior], table: Table, independent: bool) -> list[Records]:
    """A record for each simulation of the truth table. One with no draws counts as failed."""
    simulations, columns = _read_truth(table)
    rows = {label: at for at, label in enumerate(simulations)}
    indices = numbered(simulations)

    def truth_of(row: int) -> dict[str, np.ndarray]:
        return {name: values[row, ...] for name, values in columns.items()}

    records = {}
    for posterior in posteriors:
        if (row := rows.get(posterior.simulation)) is None:
            raise InputError(f"{table.source} has no row for simulation {posterior.simulation}.")
        posterior = replace(posterior, independent=independent or posterior.independent)
        records[row] = _ranked(indices[row], truth_of(row), posterior)
    for row in set(rows.values()) - records.keys():
        reason = f"there are no draws of simulation {simulations[row]}"
        records[row] = create_failure_record(indices[row], truth_of(row), Status.FIT_FAILED, reason)
    return [records[row] for row in sorted(records)]


def _read_truth(table: Table) -> tuple[list[str], dict[str, np.ndarray]]:
    """A row for each simulation, or a long table of simulation, quantity and truth."""
    value = find_column(table, "truth") or find_column(table, "value")
    if value and find_column(table, "quantity"):
        simulations, names, cells = grid_cells(table)
        return simulations, dict(zip(names, table.get_numbers(value)[cells].T, strict=True))
    simulations, rows = labels(table, "simulation")
    refuse_repeats(table, rows, "simulation")
    columns = value_columns(table, ["simulation"])
    return simulations, {name: values[rows.argsort()] for name, values in columns.items()}


def _ranked(index: int, truth: dict[str, np.ndarray], posterior: Posterior) -> Records:
    draws = {k: v for k, v in posterior.draws.items() if k == "lp__" or not k.endswith("__")}
    if posterior.digits < 17:
        truth = {k: np.array(float(f"{v:.{posterior.digits}g}")) for k, v in truth.items()}
    matched = align_draws(_with_log_lik(truth), _with_log_lik(draws), None)
    _, chains, length = matched.draws.shape
    protocol = ProtocolConfig(
        draws=_MOST_DRAWS,
        min_ess=min(_LEAST_ESS, chains * length / 5),
        max_rhat=max(ProtocolConfig.max_rhat, 1 + 16 / length),  # R-hat is noisy in short chains
        independent=posterior.independent,
    )
    with np.errstate(all="ignore"):
        mixing = assess_convergence(matched.draws, matched.marginal, protocol)
        if not protocol.independent and mixing.min_ess < 3 * _MOST_DRAWS:
            protocol = replace(protocol, draws=max(1, int(mixing.min_ess / 3)))
        record = create_ranked_record(
            index, matched, mixing, protocol, np.random.default_rng(index)
        )
    return record.with_outcome(divergences=int(np.nansum(posterior.draws.get("divergent__", 0))))


def _with_log_lik(elements: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Join the elements of log_lik into the variable, which is ranked as a sum."""
    rest = {name: value for name, value in elements.items() if not name.startswith("log_lik[")}
    terms = [value for name, value in elements.items() if name not in rest]
    return rest | {"log_lik": np.stack(terms, axis=-1)} if terms else rest
