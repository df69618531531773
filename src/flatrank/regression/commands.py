"""The implementations of `flatrank fit` and `flatrank predict`."""

import csv
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from flatrank.core.errors import InputError
from flatrank.core.files import write_csv
from flatrank.regression import DataWarning, storage
from flatrank.regression.base import BayesianRegression
from flatrank.regression.design import Design, normalise_name
from flatrank.regression.fitted import PREDICTION_SUFFIXES
from flatrank.regression.inputs import Inputs, ReadOptions, read_inputs, read_predictors
from flatrank.regression.metadata import InputMetadata
from flatrank.regression.registry import create_estimator
from flatrank.tables import FormatOptions

_MAX_LISTED_COLUMNS = 30  # of columns with one role and type that are listed one by one
_ALWAYS_WRITTEN = [storage.RECORD_FILE, storage.ARRAYS_FILE, "report.html", "coefficients.csv"]


def fit_files(
    x_path: Path,
    y_path: Path | None,
    output_path: Path,
    model: str,
    options: ReadOptions,
    **parameters: Any,
) -> BayesianRegression:
    estimator = create_estimator(model)
    for name in parameters.keys() - estimator.get_params().keys():
        raise InputError(f"--{name.replace('_', '-')} does not apply to the model {model}.")
    estimator.set_params(verbose=True, **parameters)
    storage.check_replaceable(output_path, _ALWAYS_WRITTEN)
    inputs = read_inputs(x_path, y_path, options)
    print("\n".join([*describe_columns(inputs), *inputs.notes]), flush=True)
    from flatrank.regression.compile_notice import install_compile_notice  # numba is slow to import

    with (
        _collect_warnings(),
        install_compile_notice(),
    ):
        estimator.fit(inputs.x, inputs.y)
    metadata = InputMetadata(inputs.id, options.table_format.na, inputs.notes)
    estimator.fitted_model_ = replace(estimator.fitted_model_, input_metadata=metadata)
    estimator.save(output_path, inputs.x, inputs.y)
    print(f"\nModel {model}, rank {estimator.rank_}. {estimator.diagnostics_.format_summary()}")
    print("\n".join(describe_accuracy(estimator.held_out_r_squared_)), flush=True)
    _print_warnings(estimator.fitted_model_.warnings)
    print(f"Report: {output_path / 'report.html'}")
    return estimator


def describe_accuracy(r_squared: pd.Series) -> list[str]:
    """Return lines with each outcome's held-out R², or with their range if there are many."""
    title = "Held-out R² (0 is as accurate as the outcome's mean)"
    if len(r_squared) > _MAX_LISTED_COLUMNS:
        low, median, high = r_squared.quantile([0, 0.5, 1])
        return [f"{title}: median {median:.2f}, from {low:.2f} to {high:.2f}. See outcomes.csv."]
    width = min(40, max(map(len, r_squared.index)))
    return [f"{title}:", *(f"  {name:{width}}  {value:5.2f}" for name, value in r_squared.items())]


def describe_columns(inputs: Inputs) -> list[str]:
    """Return a line for each column, with its role and type."""
    levels = Design.from_data(inputs.x).levels
    entries = [(name or "(row names)", role, "") for name, role in inputs.unused_roles.items()]
    for role, frame in [("predictor", inputs.x), ("outcome", inputs.y)]:
        missing_counts, constant = frame.isna().sum(), frame.nunique(dropna=False) == 1
        for name in frame.columns:
            is_text = role == "predictor" and name in levels
            kind = f"text, {len(levels[name])} categories" if is_text else "number"
            if constant[name]:
                kind += ", constant"
            if missing_counts[name]:
                kind += (
                    f", {missing_counts[name]} missing from row {frame[name].isna().idxmax()} on"
                )
                kind += " (a separate category)" if is_text else ""
            entries.append((name, role, kind))
    width = min(40, max(len(name) for name, _, _ in entries))
    lines = [f"{len(inputs.x):,} rows"]
    for (role, kind), group in groupby(entries, key=lambda entry: entry[1:]):
        names = [name for name, _, _ in group]
        if len(names) > _MAX_LISTED_COLUMNS:
            names = [f"{names[0]} to {names[-1]} ({len(names):,} columns)"]
        lines += [f"  {name:{width}}  {role:9}  {kind}".rstrip() for name in names]
    return lines


def predict_file(
    directory: Path, x_path: Path, output_path: Path, table_format: FormatOptions
) -> None:
    with _collect_warnings() as stored_messages:
        estimator = BayesianRegression.load(directory)
    if output_path.exists() and not _holds_predictions(output_path):
        raise InputError(
            f"{output_path}: this was not written by flatrank predict, so it will not be replaced."
        )
    metadata = estimator.fitted_model_.input_metadata or InputMetadata()
    table_format = replace(table_format, na=metadata.missing_values)
    x, table = read_predictors(x_path, estimator.fitted_model_.design, table_format)
    with _collect_warnings() as messages:
        predictions = estimator.predict_frame(x)
    if predictions.columns.has_duplicates:
        name = predictions.columns[predictions.columns.duplicated()][0]
        raise InputError(
            f"{directory}: the outcome '{name}' has the name of an interval. Rename it."
        )
    name_by_key = {normalise_name(name): name for name in table.names}
    for id_name in (metadata.id_column or "", ""):  # '' is an unnamed column of row names
        if (name := name_by_key.get(normalise_name(id_name))) is not None:
            predictions.insert(0, id_name, pd.Series(table.get_text(name), x.index))
            break
    write_csv(output_path, predictions)
    print(f"Wrote {len(predictions):,} rows to {output_path}", flush=True)
    _print_warnings([*stored_messages, *messages])


@contextmanager
def _collect_warnings() -> Iterator[list[str]]:
    """Yield a list that receives the estimator's warnings on exit, in place of showing them."""
    messages: list[str] = []
    categories = (ConvergenceWarning, DataWarning)
    with warnings.catch_warnings(record=True, action="always") as records:
        yield messages
    messages += [str(record.message) for record in records if record.category in categories]


def _print_warnings(messages: Iterable[str]) -> None:
    for message in dict.fromkeys(messages):
        print(f"Warning: {message}", file=sys.stderr)


def _holds_predictions(path: Path) -> bool:
    """Return whether the header is an optional id followed by triples y, y_lower, y_upper."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        header = next(csv.reader([file.readline(100_000)]), [])
    names = header[len(header) % 3 == 1 :]
    triples = [name + end for name in names[::3] for end in PREDICTION_SUFFIXES]
    return path.stat().st_size == 0 or (bool(names) and names == triples)
