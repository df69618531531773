"""Figures of what the fits learn, and of where they have trouble."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from flatrank.analysis.verdict import Assessment
from flatrank.reporting.panels import Panels
from flatrank.reporting.rank_plots import titled
from flatrank.reporting.style import BLUE, GREY, INK, RED

_MOST_POINTS = 500
_TROUBLE_PANELS, _TROUBLE_BINS = 4, 10


def _columns(assessment: Assessment, shown: Sequence[int], *names: str) -> list[np.ndarray]:
    """A row for each shown quantity, over the first used simulations."""
    rows = np.flatnonzero(assessment.used)[:_MOST_POINTS]
    cells = np.ix_(rows, assessment.tested[list(shown)])
    return [assessment.records[name][cells].T for name in names]


def _finite(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    both = np.isfinite(x) & np.isfinite(y)
    return x[both], y[both]


def truth_against_estimate(assessment: Assessment, shown: Sequence[int]) -> Figure:
    titles, flagged, _ = titled(assessment, shown)
    panels = Panels(titles, (0, 1), (0, 1), flagged, aspect=0.8)
    clouds = []
    for at, pair in enumerate(zip(*_columns(assessment, shown, "truth", "mean"), strict=True)):
        truth, mean = _finite(*pair)
        low, high = np.percentile([truth, mean], [0.5, 99.5]) if len(truth) else (0, 1)
        span = (high - low) or 1
        clouds.append(((truth - low) / span, (mean - low) / span))
        panels.note(at, f"{low:.3g} to {high:.3g}")
    panels.lines([([0, 1], [0, 1])] * len(shown), colors=GREY, linewidths=0.5)
    panels.points(clouds, color=BLUE, markersize=3, alpha=0.45)
    return panels.label("True value", "Posterior mean", {}, {})


def contraction(assessment: Assessment, shown: Sequence[int]) -> Figure:
    titles, flagged, _ = titled(assessment, shown)
    truth, mean, sd = _columns(assessment, shown, "truth", "mean", "sd")
    with np.errstate(all="ignore"):
        shrunk = 1 - sd**2 / truth.var(axis=1, keepdims=True)
        clouds = [_finite(*pair) for pair in zip(shrunk, (mean - truth) / sd, strict=True)]
    panels = Panels(titles, (0, 1), (-5, 5), flagged, aspect=0.8)
    panels.lines([([0, 1], [0, 0])] * len(shown), colors=GREY, linewidths=0.5)
    panels.points(clouds, color=BLUE, markersize=3, alpha=0.45)
    x_ticks, y_ticks = {0: "0", 0.5: "0.5", 1: "1"}, {-4.0: "-4", 0: "0", 4: "4"}
    return panels.label("Contraction", "Error, in sd", x_ticks, y_ticks)


def place_in_prior(assessment: Assessment, troubled: np.ndarray) -> Figure | None:
    """The true values of troubled simulations, for the quantities that most set them apart."""
    records = assessment.records
    leaning = {}
    for at in np.flatnonzero(~assessment.constant).tolist():
        truth = records["truth"][:, at]
        known = np.sort(truth[~np.isnan(truth)])
        own = truth[troubled & ~np.isnan(truth)]
        if len(own) and len(own) < len(known):
            places = (known.searchsorted(own) + known.searchsorted(own, "right")) / 2 / len(known)
            counts = np.bincount((places * _TROUBLE_BINS).astype(int), minlength=_TROUBLE_BINS)
            gap = np.abs(np.sort(places) - (np.arange(len(own)) + 0.5) / len(own)).max()
            leaning[records.names[at]] = gap * np.sqrt(len(own)), counts
    if not leaning:
        return None
    titles = sorted(leaning, key=lambda name: -leaning[name][0])[:_TROUBLE_PANELS]
    heights = np.array([leaning[name][1] for name in titles])
    top = int(heights.max())
    panels = Panels(titles, (0, 1), (0, top))
    panels.bars(np.linspace(0, 1, _TROUBLE_BINS + 1), heights, facecolors=RED, alpha=0.7)
    panels.lines([([0, 1], [row.mean()] * 2) for row in heights], colors=INK, linewidths=0.5)
    x_ticks, y_ticks = {0: "0", 0.5: "50", 1: "100"}, {0.0: "0", top: str(top)}
    return panels.label("Percentile of the true value in the prior", "Fits", x_ticks, y_ticks)
