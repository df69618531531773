"""`flatrank.check`: calibration tests of draws that were computed without flatrank."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from flatrank.api.calibration import Calibration, create_process_directory
from flatrank.core.errors import InputError
from flatrank.storage.layout import ResultsDirectory


def check(
    draws: Mapping[str, ArrayLike],
    truth: Mapping[str, ArrayLike],
    data: Mapping[str, Any] | None = None,
    out: str | PathLike[str] | None = None,
    *,
    independent: bool = False,
    alpha: float = 0.01,
) -> Calibration:
    """Test posterior draws from simulations that were run elsewhere.

    Parameters
    ----------
    draws : mapping of str to array
        Posterior draws, each of shape (simulation, chain, draw, ...). A simulation with draws
        that are NaN in every quantity counts as a failed fit.
    truth : mapping of str to array
        The true values, each of shape (simulation, ...).
    data : mapping of str to array, optional
        The data of each simulation, of shape (simulation, ...), or as a list if their sizes
        differ. A scalar is shared by all simulations. Without `data`, the tests that find a
        posterior which ignores data cannot run.
    out : path, optional
        The results directory. Default: a temporary one, which lasts until Python exits.
    independent : bool, default False
        Whether the draws are independent, so that they need no convergence check or thinning.
    alpha : float, default 0.01
        The probability that correct draws get the verdict `fail`.

    Returns
    -------
    Calibration

    Examples
    --------
    >>> rng = numpy.random.default_rng(1)
    >>> mu = rng.normal(size=200)
    >>> y = rng.normal(mu)
    >>> draws = rng.normal(y[:, None, None] / 2, 0.5**0.5, (200, 2, 200))
    >>> flatrank.check({"mu": draws}, {"mu": mu}, {"y": y}).verdict
    'pass'
    """
    from flatrank.external.check import check_output_directory, read_arrays, store_records
    from flatrank.storage.lock import acquire_lock

    if not 0 < alpha < 1:
        raise InputError(f"alpha must be between 0 and 1, but is {alpha}.")
    directory = ResultsDirectory(Path(out).absolute() if out else create_process_directory())
    check_output_directory(directory)
    records = read_arrays(draws, truth, data, independent)
    name = directory.root.name if out else "check"
    command = f"flatrank.check(..., independent={independent}, alpha={alpha})"
    with acquire_lock(directory):
        store_records(records, directory, name=name, alpha=alpha, command=command, file_hashes={})
        if out:  # otherwise the report is drawn on first use
            from flatrank.reporting.redraw import redraw_results

            redraw_results(directory)
        return Calibration(directory.root)
