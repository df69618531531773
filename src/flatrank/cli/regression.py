"""The commands that fit and apply regression models."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from flatrank.core.errors import InputError
from flatrank.regression.registry import DEFAULT_MODEL, MODELS

commands = typer.Typer()

NOT_CONVERGED = 4
Sheet = Annotated[str | None, Option(help="The sheet of a workbook; else its first table.")]
Encoding = Annotated[str, Option(help="The encoding of a text file, such as cp1252 or utf-16.")]
Decimal = Annotated[
    str | None, Option(metavar=".|,", help="The decimal mark. The other mark separates thousands.")
]


def _create_columns_option(purpose: str) -> Any:
    return Option(metavar="A,B", help=f"Columns {purpose}.")


@commands.command()
def fit(
    x: Annotated[Path, Argument(help="CSV, TSV or .xlsx: the predictors, or the whole table.")],
    out: Annotated[Path, Option(help="The output directory for the fit and its report.")],
    y: Annotated[
        Path | None, Argument(help="The outcomes, if they are in a separate file.")
    ] = None,
    outcomes: Annotated[list[str] | None, _create_columns_option("to predict")] = None,
    model: Annotated[str, Option(help=f"One of {', '.join(MODELS)}.")] = DEFAULT_MODEL,
    rank: Annotated[str, Option(metavar="K|auto", help="The number of factors.")] = "auto",
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Fixes the random numbers.")] = 1,
    id_column: Annotated[str | None, Option("--id", help="The column that names rows.")] = None,
    ignore: Annotated[list[str] | None, _create_columns_option("to leave out")] = None,
    categorical: Annotated[
        list[str] | None, _create_columns_option("to read as categories")
    ] = None,
    na: Annotated[list[str] | None, Option(help="One more word for a missing value.")] = None,
    drop_incomplete: Annotated[
        bool, Option("--drop-incomplete", help="Leave out rows that lack a predictor.")
    ] = False,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    cores: Annotated[int | None, Option(min=1, help="Threads to use; else all.")] = None,
    max_sweeps: Annotated[
        int | None, Option(min=1, help="The maximum number of sweeps per chain.")
    ] = None,
    shrinkage: Annotated[str | None, Option(help="For bsml: 'rows' or 'entries'.")] = None,
    rank_rule: Annotated[str | None, Option(help="For bsml: 'uncertainty' or 'paper'.")] = None,
    noise: Annotated[str | None, Option(help="For bsml: 'correlated' or 'diagonal'.")] = None,
    max_rank: Annotated[
        int | None, Option(min=1, help="For bsml: the maximum number of factors.")
    ] = None,
) -> None:
    """Fit a Bayesian reduced-rank regression to a table, and write its report."""
    parameters: dict[str, Any] = {"random_state": seed, "n_jobs": cores or -1}
    if rank != "auto":
        if not rank.isdecimal():
            raise InputError(f"--rank takes 'auto' or a whole number, not '{rank}'.")
        parameters["rank"] = int(rank)
    overrides = {
        "max_sweeps": max_sweeps,
        "shrinkage": shrinkage,
        "rank_rule": rank_rule,
        "noise": noise,
        "max_rank": max_rank,
    }
    parameters |= {name: value for name, value in overrides.items() if value is not None}

    from flatrank.regression.commands import fit_files
    from flatrank.regression.inputs import ReadOptions
    from flatrank.tables import FormatOptions

    options = ReadOptions(
        outcomes or (),
        id_column,
        ignore or (),
        categorical or (),
        FormatOptions(na or (), sheet, encoding, decimal),
        drop_incomplete,
    )
    if not fit_files(x, y, out, model, options, **parameters).converged_:
        raise typer.Exit(NOT_CONVERGED)


@commands.command()
def predict(
    fit_directory: Annotated[Path, Argument(metavar="DIR", help="The --out of flatrank fit.")],
    x: Annotated[Path, Argument(help="New predictors. Columns are matched by name.")],
    out: Annotated[Path, Option(help="The CSV file to write.")],
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
) -> None:
    """Predict each outcome, with a 90% interval, for each row of a table."""
    from flatrank.regression.commands import predict_file
    from flatrank.tables import FormatOptions

    predict_file(fit_directory, x, out, FormatOptions((), sheet, encoding, decimal))
