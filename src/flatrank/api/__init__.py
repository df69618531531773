"""Calibration from Python. It runs the same workflow as the command line."""

import reprlib
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from flatrank.api.calibration import Calibration
from flatrank.api.comparison import Comparison, compare
from flatrank.api.external import check

__all__ = ["Calibration", "Comparison", "calibrate", "check", "compare", "load"]


def calibrate(
    study: str | PathLike[str] | Mapping[str, Any] | None = None,
    *,
    model: str | PathLike[str] | Callable[..., Any] | None = None,
    simulator: str | PathLike[str] | Callable[..., Any] | Mapping[str, Any] | None = None,
    data: str | PathLike[str] | Mapping[str, Any] | None = None,
    simulations: int | None = None,
    out: str | PathLike[str] | None = None,
    cores: int | None = None,
    profile: str | None = None,
    **keys: Any,
) -> Calibration:
    """Run a calibration study, or resume it, and return its results.

    Parameters
    ----------
    study : path, str or mapping, optional
        A study file, the name of a bundled study, or a mapping of study keys. The keywords
        below add to it or override it.
    model : path, str or callable, optional
        A Stan program, `"file.py:function"`, or a function `fit(rng, data, draws)` that returns
        a dict of posterior draws, each of shape (chain, draw, ...).
    simulator : path, str or callable, optional
        A Stan program, `"file.py:function"`, or a function `draw(rng, data)` that returns two
        dicts: the true parameter values, and the data simulated from them.
    data : path or mapping, optional
        The data that are the same in all simulations, such as sizes and predictors.
    simulations : int, optional
        The number of usable simulations to test.
    out : path, optional
        The results directory. Default: `results/<name>`.
    cores : int, optional
        The number of cores to use. Default: all.
    profile : str, optional
        `"slurm"`, `"generic"`, or the directory of a Snakemake profile.
    **keys
        Any other key of a study file, such as `name`, `seed` or `sampler`. The `model` and
        `simulator` of each item of `models` can be functions too.

    Returns
    -------
    Calibration

    Raises
    ------
    InputError
        If the study, the model or the data are invalid.
    RunError
        If the run fails for another reason, such as a full disk.

    Examples
    --------
    >>> def draw(rng, data):
    ...     mu = rng.normal()
    ...     return {"mu": mu}, {"y": rng.normal(mu, 1, data["N"])}
    >>> def fit(rng, data, draws):
    ...     precision = 1 + data["N"]
    ...     return {"mu": rng.normal(data["y"].sum() / precision, precision**-0.5, (1, draws))}
    >>> flatrank.calibrate(model=fit, simulator=draw, data={"N": 5}).verdict
    'pass'
    """
    from flatrank.api.objects import convert_to_document
    from flatrank.pipeline.launch import run_study
    from flatrank.storage.temp_directories import create_temp_directory
    from flatrank.study.bundled import find_study

    named_keys = {"model": model, "simulator": simulator, "data": data, "simulations": simulations}
    overrides = {key: value for key, value in named_keys.items() if value is not None} | keys
    with create_temp_directory() as temp_directory:
        if study is None or isinstance(study, Mapping):
            source: Any = convert_to_document(study or {}, temp_directory)
        else:
            source = find_study(Path(study))
        directory = run_study(
            source,
            convert_to_document(overrides, temp_directory),
            command=_format_call(source, overrides),
            output_directory=Path(out) if out else None,
            cores=cores,
            profile=profile,
        )
    assert directory  # None only for a dry run, which needs Snakemake's arguments
    return load(directory.root)


def load(folder: str | PathLike[str]) -> Calibration:
    """Open stored results. Nothing is written to the directory, and none of its code is run.

    Parameters
    ----------
    folder : path
        A results directory. An unfinished study is assessed in memory, on its simulations so far.

    Examples
    --------
    >>> flatrank.load("results/normal").quantities.head()
    """
    return Calibration(Path(folder).absolute())


def _format_call(source: Any, overrides: Mapping[str, Any]) -> str:
    """Return the call for the report's provenance. Values that may hold users' data are elided."""
    arguments = [repr(str(source)) if isinstance(source, Path) else "..."]
    for key, value in overrides.items():
        is_scalar = isinstance(value, str | int | float)
        arguments.append(f"{key}={reprlib.repr(value) if is_scalar else '...'}")
    return f"flatrank.calibrate({', '.join(arguments)})"
