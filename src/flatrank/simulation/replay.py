"""Runs one simulation again, and keeps the data and draws that a study discards."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from stanio.json import dump_stan_json

from flatrank.backends.marginal_likelihood import MarginalLikelihood
from flatrank.core.errors import InputError
from flatrank.core.files import write_csv, write_text
from flatrank.core.variables import flatten_variables, split_complex
from flatrank.reporting import pairs_plot
from flatrank.reporting.quantity_selection import find_requested_indices
from flatrank.reporting.style import save_figure, use_figure_style
from flatrank.simulation.arviz_file import write_arviz_file
from flatrank.simulation.model_runner import create_runner
from flatrank.simulation.sample import FitResult
from flatrank.simulation.simulate import SimulatedDataset
from flatrank.storage.layout import ResultsDirectory
from flatrank.storage.manifest import load_manifest, load_pilot_summary
from flatrank.storage.records import Records, combine_records
from flatrank.storage.temp_directories import create_temp_directory

_FIT_FILES = ("draws.csv", "ranks.csv", "posterior.nc", "pairs.png", "pairs.pdf", "models.csv")


def replay_simulation(
    directory: ResultsDirectory, index: int, pair_names: Sequence[str] = ()
) -> tuple[Path, Records]:
    """Write data.json, truth.json, log.txt and `_FIT_FILES` for simulation `index`.

    Return their directory and the record. The simulation runs in this process and with no timeout,
    so that a debugger can follow it. `pair_names` selects the quantities of the pairs plot.
    """
    manifest = load_manifest(directory)
    if manifest.is_imported:
        raise InputError(
            f"{directory.root} holds work done elsewhere, so there is nothing to replay."
        )
    if index < 0 or index >= (manifest.available_count or index + 1):
        raise InputError(f"There is no simulation {index}. simulations.csv lists them, from 0.")
    if pair_names and manifest.study.is_model_set:
        raise InputError("--pairs does not apply to a study with `models`, which ranks nothing.")
    output_directory = (directory.root / "replay" / str(index)).absolute()

    datasets = {}

    def on_simulated(dataset: SimulatedDataset) -> None:
        if dataset.index == index:
            datasets[index] = dataset
            write_text(output_directory / "truth.json", dump_stan_json(dataset.truth))
            write_text(output_directory / "data.json", dump_stan_json(dataset.data))

    study = manifest.get_snapshot_study(directory)
    pilot_summary = load_pilot_summary(directory, manifest.config_hash)
    output_directory.mkdir(parents=True, exist_ok=True)
    with (
        create_temp_directory() as temp_directory,
        contextlib.chdir(temp_directory),
        (output_directory / "log.txt").open("w", encoding="utf-8") as log,
        contextlib.redirect_stdout(log),
        contextlib.redirect_stderr(log),
    ):
        runner = create_runner(study, temp_directory, pilot_summary)
        artifacts = runner.run_block(runner.get_block(index), on_simulated)[index]
        record, fit = combine_records([artifacts.record]), artifacts.fit
        print(fit.sample.log if fit else "", record["reason"][0], sep="\n")
    for path in (
        *(output_directory / name for name in _FIT_FILES),
        *output_directory.glob("posterior-*.nc"),
    ):
        path.unlink(missing_ok=True)
    if artifacts.marginals:
        _write_model_files(output_directory, artifacts.marginals, datasets[index], record)
    if fit:
        dataset = datasets[index]
        _write_tables(output_directory, fit, record)
        truth = dataset.truth_variables
        data = dataset.simulated_data, dataset.fixed_data
        write_arviz_file(output_directory / "posterior.nc", fit.sample, truth, *data)
        _save_pairs_plot(output_directory, fit, pair_names)
    return output_directory, record


def _write_model_files(
    directory: Path,
    marginals: Mapping[str, MarginalLikelihood],
    dataset: SimulatedDataset,
    record: Records,
) -> None:
    """Write models.csv, and the fit of each Stan program as posterior-NAME.nc."""
    is_true = record["truth"][0] == 1
    table = {"model": list(marginals), "is_true": is_true, "probability": record["mean"][0]}
    table |= {name: record[name][0] for name in ("log_marginal", "log_marginal_error")}
    write_csv(directory / "models.csv", pd.DataFrame(table))
    for (name, marginal), has_truth in zip(marginals.items(), is_true, strict=True):
        if marginal.sample:
            values = dataset.truth if has_truth else {}, dataset.simulated_data, dataset.fixed_data
            write_arviz_file(directory / f"posterior-{name}.nc", marginal.sample, *values)


def _write_tables(directory: Path, fit: FitResult, record: Records) -> None:
    names, draws = flatten_variables(split_complex(fit.sample.draws), leading_axis_count=2)
    chain, draw = np.indices(draws.shape[1:]).reshape(2, -1) + 1
    table = {"chain": chain, "draw": draw}
    table |= dict(zip(names, draws.reshape(len(names), -1), strict=True))
    write_csv(directory / "draws.csv", pd.DataFrame(table))
    ranks = {name: record[name][0] for name in ("rank", "max_rank", "truth", "mean", "sd")}
    write_csv(directory / "ranks.csv", pd.DataFrame({"quantity": record.names, **ranks}))


def _save_pairs_plot(directory: Path, fit: FitResult, requested_names: Sequence[str]) -> None:
    names, draws = fit.draws.names, fit.draws.draws.reshape(len(fit.draws.names), -1)
    is_divergent = np.ravel(fit.sample.statistics.get("divergent__", ())) > 0
    if len(is_divergent) != draws.shape[1]:  # the sampler reports none, or only their count
        is_divergent = np.zeros(draws.shape[1], dtype=bool)
    indices = find_requested_indices(names, requested_names, "is not ranked")
    if len(indices) > pairs_plot.MAX_QUANTITY_COUNT:
        raise InputError(
            f"--pairs selects {len(indices):,} quantities, and the limit is "
            f"{pairs_plot.MAX_QUANTITY_COUNT}. Name single elements, such as '{names[indices[0]]}'."
        )
    indices = indices or pairs_plot.select_pair_indices(
        names, draws, fit.convergence.ess, is_divergent
    )
    if indices:
        with use_figure_style():
            selected = [names[index] for index in indices], draws[indices], fit.draws.truth[indices]
            save_figure(pairs_plot.draw_pairs(*selected, is_divergent), directory, "pairs")
