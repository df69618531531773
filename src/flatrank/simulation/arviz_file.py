"""Writes one simulation as a netCDF file in ArviZ's layout."""

from pathlib import Path

import numpy as np
import xarray as xr

from flatrank.backends.base import PosteriorSample
from flatrank.core.files import write_atomically
from flatrank.core.types import Values, Variables
from flatrank.core.variables import split_complex, to_numeric_array

# The names of Stan's sampler statistics in the group `sample_stats`, with their types.
_STATISTICS: dict[str, tuple[str, type]] = {
    "lp__": ("lp", float),
    "accept_stat__": ("acceptance_rate", float),
    "stepsize__": ("step_size", float),
    "treedepth__": ("tree_depth", int),
    "n_leapfrog__": ("n_steps", int),
    "divergent__": ("diverging", bool),
    "energy__": ("energy", float),
}
_SAMPLE_DIMENSIONS = ("chain", "draw")


def write_arviz_file(
    path: Path, sample: PosteriorSample, truth: Values, simulated_data: Values, fixed_data: Values
) -> None:
    """Write ArviZ's groups, and a group `truth`. Elements are numbered from 1, as in the report."""
    statistics: Variables = {}
    for stan_name, values in sample.statistics.items():
        name, dtype = _STATISTICS.get(stan_name, (stan_name.removesuffix("__"), float))
        statistics[name] = values.astype(dtype)
    draws = {name: values for name, values in sample.draws.items() if name != "lp__"}
    log_likelihood = {"log_lik": draws.pop("log_lik")} if "log_lik" in draws else {}
    groups = {
        "posterior": _create_dataset(draws, _SAMPLE_DIMENSIONS),
        "sample_stats": _create_dataset(statistics, _SAMPLE_DIMENSIONS),
        "log_likelihood": _create_dataset(log_likelihood, _SAMPLE_DIMENSIONS),
        "observed_data": _create_dataset(simulated_data),
        "constant_data": _create_dataset(fixed_data),
        "truth": _create_dataset(truth),
    }
    tree = xr.DataTree.from_dict({name: group for name, group in groups.items() if group})
    with write_atomically(path) as temp_path:
        tree.to_netcdf(temp_path, engine="h5netcdf")


def _create_dataset(values: Values, leading_dimensions: tuple[str, ...] = ()) -> xr.Dataset:
    """Convert the numeric arrays among `values`. Other values are only in the JSON files."""
    arrays: Variables = {
        name: array for name, v in values.items() if (array := to_numeric_array(v)) is not None
    }
    variables, coordinates = {}, {}
    for name, array in split_complex(arrays).items():
        # netCDF reserves "/", and a variable cannot have the name of a dimension.
        name = name.replace("/", "|") + ("_" if name in leading_dimensions else "")
        axes = range(array.ndim - len(leading_dimensions))
        dimensions = [*leading_dimensions, *(f"{name}_dim_{axis}" for axis in axes)]
        variables[name] = dimensions, array
        for dimension, size in zip(dimensions, array.shape, strict=True):
            coordinates[dimension] = np.arange(size) + (dimension not in leading_dimensions)
    return xr.Dataset(variables, coordinates)
