"""The results of a study as a Python object."""

import atexit
import base64
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from flatrank.core.files import read_csv
from flatrank.reporting.loaded_study import LoadedStudy
from flatrank.storage.layout import ResultsDirectory
from flatrank.storage.temp_directories import create_temp_directory

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

PlotKind = Literal["ecdf", "histograms", "coverage", "recovery", "contraction", "reliability"]
_TABLE_FILES = ("quantities.csv", "simulations.csv", "ranks.parquet")
_REPORT_FILE = "report.html"
_OVERVIEW_FILES = ("figures/ecdf.png", "figures/reliability.png")  # a study has one of them


class Calibration:
    """The verdict, tables and plots of a study. `calibrate`, `check` and `load` return one.

    Attributes
    ----------
    verdict : {"pass", "fail", "inconclusive"}
    flagged : list of str
        The miscalibrated quantities, worst first.
    summary : dict
        The content of summary.json.
    folder : Path
        The results directory. A later run may replace its files, but not those of this object.
    """

    def __init__(self, directory: Path) -> None:
        # Everything is read now, since a later run or `flatrank clean` may replace the files.
        self._study = LoadedStudy(directory)
        self._files = _read_result_files(directory) if self._study.has_stored_results else {}
        self.folder = directory
        self.summary: dict[str, Any] = self._study.summary
        self.verdict: str = self.summary["verdict"]
        self.flagged: list[str] = self.summary["flagged"]

    @cached_property
    def _private_directory(self) -> Path:
        return create_process_directory()

    def _get_file(self, name: str) -> bytes:
        """Return a result file as it was at loading, or compute it if it was not stored."""
        if name not in self._files:
            from flatrank.reporting.export import write_tables
            from flatrank.reporting.study_report import write_results

            if name in _TABLE_FILES:
                write_tables(self._study.assessment, self._private_directory)
            else:
                directory = ResultsDirectory(self._private_directory)
                write_results(directory, self._study.manifest, self._study.assessment)
            self._files = _read_result_files(self._private_directory) | self._files
        return self._files[name]

    @property
    def report(self) -> Path:
        """The path of report.html.

        If `folder` does not hold this result's report, because the study is unfinished or a later
        run replaced it, this is a temporary file that lasts until Python exits.
        """
        content, stored_path = self._get_file(_REPORT_FILE), self.folder / _REPORT_FILE
        if stored_path.is_file() and stored_path.read_bytes() == content:
            return stored_path
        (self._private_directory / _REPORT_FILE).write_bytes(content)
        return self._private_directory / _REPORT_FILE

    def assert_calibrated(self) -> None:
        """Raise `AssertionError` with the whole explanation, unless the verdict is `pass`.

        Examples
        --------
        >>> def test_sampler_is_calibrated(tmp_path):
        ...     flatrank.calibrate(model=fit, simulator=draw, out=tmp_path).assert_calibrated()
        """
        __tracebackhide__ = True  # pytest then points at the caller's line
        if self.verdict != "pass":
            raise AssertionError(repr(self))

    @cached_property
    def quantities(self) -> "pd.DataFrame":
        """A data frame with one row per quantity, worst first: the content of quantities.csv."""
        return read_csv(self._get_file("quantities.csv"), ["quantity", "diagnosis"])

    @cached_property
    def simulations(self) -> "pd.DataFrame":
        """A data frame with one row per simulation started: the content of simulations.csv."""
        return read_csv(self._get_file("simulations.csv"), ["reason", "limiting"])

    @cached_property
    def ranks(self) -> "pd.DataFrame":
        """A data frame with one row per simulation and quantity: the content of ranks.parquet."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        return pq.read_table(pa.BufferReader(self._get_file("ranks.parquet"))).to_pandas()

    def plot(
        self,
        kind: PlotKind | None = None,
        quantities: str | Sequence[str] | None = None,
        ax: "Axes | Sequence[Axes] | NDArray[Any] | None" = None,
    ) -> "Figure":
        """Draw one subplot per quantity.

        Parameters
        ----------
        kind : {"ecdf", "histograms", "coverage", "recovery", "contraction", "reliability"}
            Default: "ecdf". A `models` study has "reliability", its default, and "histograms".
        quantities : str or sequence of str, optional
            Variables (`"theta"`) or elements (`"theta[2]"`). Default: the quantities of the
            report or, with `ax`, as many of the worst quantities as there are Axes.
        ax : Axes, or a sequence or array of Axes, optional
            One Axes per quantity. Default: the subplots of a new figure.

        Returns
        -------
        Figure
            The figure that holds the Axes.

        Examples
        --------
        >>> figure, ax = matplotlib.pyplot.subplots()
        >>> result.plot("ecdf", "mu", ax=ax)
        >>> ax.set_title("Population mean")
        """
        from flatrank.api.plotting import plot_quantities

        return plot_quantities(self._study.assessment, kind, quantities, ax)

    def __repr__(self) -> str:
        from flatrank.pipeline.messages import format_verdict

        return format_verdict(self.summary, self.report)

    def _repr_html_(self) -> str:
        from flatrank.reporting.page import render_template

        report_path = self.report  # also draws the figures, if they were not stored
        content = next((self._files[name] for name in _OVERVIEW_FILES if name in self._files), b"")
        image = base64.b64encode(content).decode()
        context = {"summary": self.summary, "image": image, "report": report_path}
        return render_template("reporting/templates/notebook.html", **context)


def create_process_directory() -> Path:
    """Return a new temporary directory that is removed when Python exits."""
    return Path(tempfile.mkdtemp(dir=_get_process_root()))


@cache
def _get_process_root() -> Path:
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(create_temp_directory())


def _read_result_files(directory: Path) -> dict[str, bytes]:
    paths = {name: directory / name for name in (*_TABLE_FILES, _REPORT_FILE, *_OVERVIEW_FILES)}
    return {name: path.read_bytes() for name, path in paths.items() if path.is_file()}
