"""Reads ArviZ's netCDF files."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from flatrank.core.errors import InputError
from flatrank.core.types import FitError
from flatrank.external.fits import ExternalFit, map_files_to_simulations

if TYPE_CHECKING:
    import xarray as xr


def read_netcdf_files(files: list[Path]) -> Iterator[ExternalFit]:
    """Read one file per simulation, or one file whose posterior has a `simulation` dimension."""
    if len(files) == 1:
        try:
            posterior = _read_posterior(files[0])
        except FitError as error:
            raise InputError(str(error)) from error
        if "simulation" in posterior.dims:
            for index, label in enumerate(posterior["simulation"].values.tolist()):
                yield _create_fit(_format_label(label), posterior.isel(simulation=index))
            return
    for label, file in map_files_to_simulations(files).items():
        try:
            yield _create_fit(label, _read_posterior(file))
        except FitError as error:
            yield ExternalFit(label, error=str(error))


def _read_posterior(file: Path) -> "xr.Dataset":
    import xarray as xr

    try:
        with xr.open_datatree(file, engine="h5netcdf") as groups:
            posterior = groups["posterior"].to_dataset()
            if "diverging" in groups.children.get("sample_stats", ()):
                posterior["divergent__"] = groups["sample_stats"]["diverging"]
            names = [name for name, v in posterior.items() if {"chain", "draw"} <= set(v.dims)]
            return posterior[names].load()
    except (OSError, KeyError, ValueError) as error:
        raise FitError(f"{file} is not a netCDF file with a posterior group: {error}") from error


def _create_fit(label: str, posterior: "xr.Dataset") -> ExternalFit:
    draws, coordinates = {}, {}
    for name in posterior.data_vars:
        variable = posterior.variables[name].transpose("chain", "draw", ...)
        draws[str(name)] = variable.values
        coordinates[str(name)] = tuple(
            tuple(map(_format_label, posterior[dimension].values.tolist()))
            for dimension in variable.dims[2:]
        )
    return ExternalFit(label, draws, coordinates)


def _format_label(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
