"""The command line. Commands import what they need when they run, so that help is instant."""

import gc
import signal
import sys

import typer

from flatrank.cli import calibration, regression
from flatrank.core.errors import InputError, RunError, describe_error

app = typer.Typer(
    help="Simulation-based calibration, and calibrated reduced-rank regression.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


app.add_typer(calibration.commands)
app.add_typer(regression.commands)


def main() -> None:
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except (RunError, OSError) as error:
        print(f"Error: {describe_error(error)}", file=sys.stderr)
        sys.exit(1)
