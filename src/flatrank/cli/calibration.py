"""The commands that calibrate."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer import Argument, Option

commands = typer.Typer()
EXIT_STATUS = {"pass": 0, "fail": 3, "inconclusive": 4}
ResultsArgument = Annotated[Path, Argument(metavar="DIR", help="A results directory.")]


@commands.command()
def run(
    study: Annotated[
        str, Argument(help="A study file, a Stan program, or the name of a bundled study.")
    ],
    snakemake: Annotated[list[str] | None, Argument(metavar="[-- SNAKEMAKE ARGS]")] = None,
    data: Annotated[Path | None, Option(help="A JSON file of the model's data.")] = None,
    cores: Annotated[int | None, Option(min=1, help="[default: all]")] = None,
    out: Annotated[Path | None, Option(help="[default: results/<name>]")] = None,
    profile: Annotated[str | None, Option(help="slurm, generic or a profile directory.")] = None,
    simulations: Annotated[int | None, Option(help="Number of usable simulations.")] = None,
    seed: int | None = None,
    quick: Annotated[
        bool, Option("--quick", help="Check a model against its simulator, with no full fit.")
    ] = False,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a key: data.n=50.")
    ] = None,
) -> None:
    """Run a study, or resume it. Exits 0 for pass, 3 for fail, 4 for inconclusive."""
    from flatrank.study.bundled import find_study
    from flatrank.study.document import parse_settings

    named_keys = {"simulations": simulations, "seed": seed}
    overrides: dict[str, Any] = {"protocol": "quick"} if quick else {}
    overrides |= {"data": str(data.absolute())} if data else {}
    overrides |= parse_settings(settings or [])
    overrides |= {key: value for key, value in named_keys.items() if value is not None}

    from flatrank.core.files import read_json
    from flatrank.pipeline.launch import run_study

    directory = run_study(
        find_study(study),
        overrides,
        command=_format_command_line(),
        output_directory=out,
        cores=cores,
        profile=profile,
        snakemake_arguments=snakemake or [],
    )
    if directory:  # Snakemake's arguments may have asked for a dry run
        _exit_with_verdict(read_json(directory.summary_path), directory.report_path)


@commands.command()
def report(directory: ResultsArgument) -> None:
    """Redraw a study's report, also while it runs."""
    from flatrank.reporting.redraw import redraw_results
    from flatrank.storage.layout import ResultsDirectory

    _exit_with_verdict(
        redraw_results(ResultsDirectory(directory)), ResultsDirectory(directory).report_path
    )


@commands.command()
def init(
    model: Annotated[Path, Argument(help="A Stan program.")],
    data: Annotated[Path | None, Option(help="A JSON file of the model's data.")] = None,
) -> None:
    """Write a study and a simulator beside a model: a skeleton, or with --data a derived one."""
    if data:
        from flatrank.cli.derived_study import write_derived_study

        study, simulator, notes = write_derived_study(model, data)
    else:
        from flatrank.cli.skeleton import write_skeleton

        (study, simulator), notes = write_skeleton(model), ["Fill in the lines marked TODO."]
    print(f"Wrote {study} and {simulator}.", *notes, sep="\n")
    print(f"Run the study with: flatrank run {shlex.quote(str(study))}")


@commands.command()
def check(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="A table of ranks or draws, Stan's CSV files, or netCDF."),
    ],
    out: Annotated[Path, Option(help="The results directory.")],
    truth: Annotated[Path | None, Option(help="A table with a row for each simulation.")] = None,
    data: Annotated[
        Path | None, Option(help="A directory with a JSON file of data for each simulation.")
    ] = None,
    rank_base: Annotated[int | None, Option(min=0, max=1, help="The lowest possible rank.")] = None,
    max_rank: Annotated[
        int | None, Option(min=1, max=2**31 - 1, help="The highest possible rank.")
    ] = None,
    independent: Annotated[bool, Option(help="The draws are independent: do not thin.")] = False,
    allow_gaps: Annotated[
        bool, Option(help="Missing simulation numbers are not failed fits.")
    ] = False,
    alpha: Annotated[float, Option(min=1e-9, max=0.5, help="False alarm probability.")] = 0.01,
) -> None:
    """Test ranks or draws from another tool."""
    from flatrank.external.check import (
        FileInput,
        check_output_directory,
        read_files,
        store_records,
    )
    from flatrank.reporting.redraw import redraw_results
    from flatrank.storage.layout import ResultsDirectory
    from flatrank.storage.lock import acquire_lock

    directory = ResultsDirectory(out)
    check_output_directory(directory)
    file_input = FileInput(files, truth, data, rank_base, max_rank, independent, allow_gaps)
    records = read_files(file_input)
    with acquire_lock(directory):
        store_records(
            records,
            directory,
            name=files[0].absolute().stem,
            alpha=alpha,
            command=_format_command_line(),
            file_hashes=file_input.compute_hashes(),
        )
        summary = redraw_results(directory)
    _exit_with_verdict(summary, directory.report_path)


@commands.command()
def compare(
    directories: Annotated[
        list[Path], Argument(metavar="DIR DIR...", help="The results directories to compare.")
    ],
    out: Annotated[Path, Option(help="The directory for the table and the page.")],
    label: Annotated[
        list[str] | None, Option(help="A name for each study, in order. [default: its directory]")
    ] = None,
) -> None:
    """Compare studies side by side, in one table and one page."""
    from flatrank.reporting import comparison_report
    from flatrank.reporting.loaded_study import LoadedStudy

    comparison = comparison_report.compare_studies(list(map(LoadedStudy, directories)), label)
    report_path = comparison_report.write_comparison(comparison, out)
    print(comparison_report.format_comparison(comparison, report_path))


@commands.command()
def replay(
    directory: ResultsArgument,
    index: Annotated[int, Argument(help="The simulation's number in simulations.csv.")],
    pairs: Annotated[
        list[str] | None, Option(metavar="NAME", help="A variable or element for the pairs plot.")
    ] = None,
) -> None:
    """Rerun one simulation, and save its data, truth, draws, log and a pairs plot."""
    from flatrank.simulation.replay import replay_simulation
    from flatrank.storage.layout import ResultsDirectory

    output_directory, record = replay_simulation(ResultsDirectory(directory), index, pairs or ())
    print(f"Simulation {index}: {record['status'][0]}. {record['reason'][0]}".strip())
    print(f"Its files are in {output_directory}")


@commands.command()
def clean(directory: ResultsArgument) -> None:
    """Remove the batches of a study's earlier versions."""
    from flatrank.pipeline.clean import remove_old_versions
    from flatrank.storage.layout import ResultsDirectory

    print(f"Earlier versions removed: {len(remove_old_versions(ResultsDirectory(directory)))}.")


def _format_command_line() -> str:
    return shlex.join(["flatrank", *sys.argv[1:]])


def _exit_with_verdict(summary: dict[str, Any], report_path: Path) -> NoReturn:
    from flatrank.pipeline.messages import format_verdict

    print(format_verdict(summary, report_path))
    raise typer.Exit(EXIT_STATUS[summary["verdict"]])
