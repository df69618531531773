"""`flatrank.compare`: several studies side by side."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flatrank.api.calibration import Calibration
from flatrank.reporting.loaded_study import LoadedStudy

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

    from flatrank.reporting.comparison_tables import StudyComparison

ResultSource = Calibration | str | PathLike[str]


class Comparison:
    """Several studies side by side. `compare` returns one.

    Attributes
    ----------
    studies : DataFrame
        One row per study: its verdict, its numbers of simulations, and its cost.
    quantities : DataFrame
        One row per quantity and study, worst quantity first: the content of comparison.csv.
    report : Path or None
        The path of comparison.html, if `compare` was given `out`.
    """

    def __init__(self, comparison: "StudyComparison", report_path: Path | None) -> None:
        self._comparison = comparison
        self.studies: pd.DataFrame = comparison.study_table
        self.quantities: pd.DataFrame = comparison.quantity_table
        self.report = report_path

    def plot(
        self,
        quantities: str | Sequence[str] | None = None,
        ax: "Axes | Sequence[Axes] | NDArray[Any] | None" = None,
    ) -> "Figure":
        """Draw the ECDF differences of all studies, overlaid in one subplot per quantity.

        `quantities` and `ax` are as in `Calibration.plot`. The first Axes gets a legend.
        """
        from flatrank.api.plotting import plot_comparison

        return plot_comparison(self._comparison, quantities, ax)

    def __repr__(self) -> str:
        from flatrank.reporting.comparison_report import format_comparison

        return format_comparison(self._comparison, self.report)


def compare(
    *results: ResultSource | Sequence[ResultSource] | Mapping[str, ResultSource],
    out: str | PathLike[str] | None = None,
) -> Comparison:
    """Compare the verdicts, errors and cost of two or more studies.

    Parameters
    ----------
    *results : Calibration or path
        Results, or their directories: as separate arguments, as one list, or as one dict whose
        keys label them. The default label is the name of the directory.
    out : path, optional
        The directory for comparison.html and comparison.csv. Default: nothing is written.

    Returns
    -------
    Comparison

    Raises
    ------
    InputError
        If the studies have no tested quantity in common.

    Examples
    --------
    >>> comparison = flatrank.compare("results/centred", "results/non-centred")
    >>> comparison.quantities.pivot(index="quantity", columns="study", values="bias")
    """
    from flatrank.reporting.comparison_report import compare_studies, write_comparison

    is_collection = len(results) == 1 and not isinstance(results[0], Calibration | str | PathLike)
    sources: Any = results[0] if is_collection else results
    labels = [str(label) for label in sources] if isinstance(sources, Mapping) else None
    studies = [
        source._study if isinstance(source, Calibration) else LoadedStudy(Path(source))
        for source in (sources.values() if labels else sources)
    ]
    comparison = compare_studies(studies, labels)
    return Comparison(comparison, write_comparison(comparison, Path(out)) if out else None)
