"""Finds the columns of an external table by their role, and indexes its rows."""

import re
import unicodedata
from decimal import Decimal

import numpy as np

from flatrank.core.errors import InputError, suggest_alternative
from flatrank.external.element_matching import format_element, parse_element
from flatrank.tables import MISSING_WORDS, Table

# The names that other tools give to the column of each role.
_ALIASES = {
    "simulation": ("sim_id", "sim"),
    "quantity": ("variable", "parameter"),
    "truth": ("simulated_value", "value"),
    "rhat": ("r_hat",),
    "ess_bulk": ("ess", "n_eff"),
    "divergences": ("n_divergent",),
}


_WORD_PATTERN = re.compile(r"(?i)(?!(true|false|inf|infinity)$)[^\W\d]")


def find_column(table: Table, role: str) -> str | None:
    """Return the column for `role`, ignoring letter case and the separator between words."""
    names = {re.sub(r"[ .-]", "_", name.lower()).strip("_"): name for name in table.names}
    return next((names[key] for key in (role, *_ALIASES.get(role, ())) if key in names), None)


def require_column(table: Table, role: str) -> str:
    if (name := find_column(table, role)) is None:
        hint = suggest_alternative(role, table.names)
        raise InputError(f"{table.source}, row {table.header_row}: no column is '{role}'.{hint}")
    return name


def factorize_column(table: Table, role: str) -> tuple[list[str], np.ndarray]:
    """Return the distinct labels of a column in natural order, and each row's index among them."""
    name = require_column(table, role)
    cells = table.get_text(name)
    label_by_cell = {cell: _normalize_label(cell, role) for cell in dict.fromkeys(cells.tolist())}
    for cell in [""] if role == "quantity" else MISSING_WORDS:
        if cell in label_by_cell:
            location = table.format_location(int((cells == cell).argmax()), name)
            raise InputError(f"{location}: the {role or 'row name'} is missing.")
    labels = list(dict.fromkeys(label_by_cell.values()))
    if role != "quantity":
        labels.sort(key=lambda label: (len(label), label))
    code_by_label = {label: code for code, label in enumerate(labels)}
    code_by_cell = {cell: code_by_label[label] for cell, label in label_by_cell.items()}
    return labels, np.fromiter(map(code_by_cell.__getitem__, cells), int, len(cells))


def _normalize_label(cell: str, role: str) -> str:
    if role == "quantity":
        return normalize_element_name(unicodedata.normalize("NFC", cell))
    if not re.fullmatch(r"(?i)\+?\d+([.,]\d*)?(e\+?\d\d?)?", cell):
        return cell
    number = Decimal(cell.replace(",", "."))
    return str(int(number)) if number == int(number) else cell


def normalize_element_name(name: str) -> str:
    """Return `L[3,2]` for CmdStan's `L.3.2`, R's `L.3.2.` and a typed `L[3, 2]`."""
    element = parse_element(name)
    return format_element(element.variable, element.labels)


def check_unique_rows(table: Table, keys: np.ndarray, description: str) -> None:
    order = np.argsort(keys, kind="stable")
    if (is_duplicate := np.diff(keys[order]) == 0).any():
        first, second = table.rows[order[is_duplicate.argmax() :][:2]]
        raise InputError(
            f"{table.source}: rows {first} and {second} are for the same {description}."
        )


def list_value_columns(table: Table, roles: list[str]) -> list[str]:
    """Return the columns that have none of the `roles`. Each must name a different quantity."""
    excluded_names = {"", ".iteration", *(find_column(table, role) for role in roles)}
    header, columns = f"{table.source}, row {table.header_row}", dict[str, str]()
    for name in table.names:
        if name in excluded_names or _is_text_column(table, name):
            continue
        if (first := columns.setdefault(normalize_element_name(name), name)) != name:
            raise InputError(f"{header}: columns '{first}' and '{name}' are the same quantity.")
    if not columns:
        raise InputError(f"{header}: no column holds a quantity.")
    return list(columns.values())


def _is_text_column(table: Table, name: str) -> bool:
    """Whether the column holds only words, such as notes, and so cannot be a quantity."""
    if re.match(r"[-+\d]", table.columns[name][0].as_py()):  # avoids converting numeric columns
        return False
    cells = set(table.get_text(name).tolist()).difference(MISSING_WORDS)
    return bool(cells) and all(_WORD_PATTERN.match(cell) for cell in cells)


def read_value_columns(table: Table, roles: list[str]) -> dict[str, np.ndarray]:
    names = list_value_columns(table, roles)
    return {normalize_element_name(name): table.get_numbers(name) for name in names}


def index_long_table(table: Table) -> tuple[list[str], list[str], np.ndarray]:
    """Return the simulations, the quantities, and the row of each pair as a matrix."""
    labels, simulation_codes = factorize_column(table, "simulation")
    names, quantity_codes = factorize_column(table, "quantity")
    keys = simulation_codes * len(names) + quantity_codes
    check_unique_rows(table, keys, "simulation and quantity")
    if len(table) == len(labels) * len(names):
        return labels, names, keys.argsort().reshape(len(labels), len(names))
    if 2 * (row_counts := np.bincount(quantity_codes)).min() < len(labels):
        row = int((quantity_codes == row_counts.argmin()).argmax())
        raise InputError(
            f"{table.format_location(row, require_column(table, 'quantity'))}: "
            f"{names[quantity_codes[row]]!r} is in only {row_counts.min()} of the {len(labels)} "
            "simulations."
        )
    incomplete_code = int(np.bincount(simulation_codes).argmin())
    present_codes = quantity_codes[simulation_codes == incomplete_code]
    missing_name = names[np.setdiff1d(np.arange(len(names)), present_codes)[0]]
    raise InputError(
        f"{table.source}: simulation {labels[incomplete_code]} has no row for '{missing_name}'. "
        "Every simulation needs a row for every quantity."
    )
