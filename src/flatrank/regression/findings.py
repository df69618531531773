"""The warnings about a fit or a prediction, as sentences.

The terminal, the report's banner and Python's warnings all show the same sentences.
"""

from collections.abc import Sequence

import numpy as np

from flatrank.regression import checks
from flatrank.regression.design import MAX_LISTED_NAMES, format_names
from flatrank.regression.fitted import FittedModel

_MIN_OUTLIER_DISTANCE = 5.0  # in noise sd
# An extreme predictor value is this many times farther from the median than all the others.
_MIN_GAP_RATIO, _MAX_EXTREME_FRACTION, _MIN_EXTREME_Z = 3.0, 0.15, 8.0
# Extrapolation lies outside the fitted range by this fraction of its width, and at this many sd.
_MIN_RANGE_EXCESS, _MIN_EXTRAPOLATION_Z = 0.5, 5.0
_MISFIT_DESCRIPTIONS = {
    "skew": "the noise is skewed, but the intervals are symmetric. A log or square root "
    "transformation may fit better",
    "curvature": "the residuals curve with the fitted value. A transformation or a squared term "
    "may fit better",
    "uneven spread": "the noise sd changes with the fitted value, unlike the intervals' width",
    "shared noise": "the noise is correlated with another outcome's, so selected predictors may "
    "be false. Use noise='correlated'",
}


def list_fit_warnings(
    model: FittedModel,
    raw_x: np.ndarray,
    y: np.ndarray,
    is_skewed: np.ndarray,
    row_labels: tuple[Sequence[object], Sequence[object]],
) -> list[str]:
    """Return the warnings, given the unscaled design matrix and the standardised outcomes.

    `row_labels` names the rows of the predictors and of the outcomes.
    """
    x = model.x_scaling.standardise_values(raw_x)
    results = checks.run_predictive_checks(model.posterior, x, y, model.has_diagonal_noise)
    messages = [
        *_describe_unused_predictors(model, raw_x),
        *_describe_extreme_predictors(model, raw_x, row_labels[0]),
        *_describe_outliers(model, x, y, is_skewed, row_labels[1]),
    ]
    if is_skewed.any():
        results.is_misfit[:, is_skewed] = False
        messages.append(
            f"Misfit for {format_names(model.outcome_names, is_skewed)}: the values are skewed "
            "or discrete. Predictions estimate the mean, but their intervals assume Gaussian noise."
        )
    messages += describe_misfits(results, model.outcome_names)
    if model.rank == 0:
        messages.append("The rank is 0: the data show no clear effect of the predictors.")
    return messages


def describe_misfits(results: checks.CheckResults, outcome_names: list[str]) -> list[str]:
    return [
        f"Misfit for {format_names(outcome_names, is_misfit)}: {_MISFIT_DESCRIPTIONS[check]}."
        for check, is_misfit in zip(results.names, results.is_misfit, strict=True)
        if is_misfit.any()
    ]


def describe_extrapolation(
    model: FittedModel, raw_x: np.ndarray, row_labels: Sequence[object]
) -> list[str]:
    """Return a warning if a value of the unscaled design matrix is far outside the fitted ones."""
    z = np.abs(model.x_scaling.standardise_values(raw_x))
    is_outside = (z > _MIN_EXTRAPOLATION_Z) & model.design.is_numeric
    if model.x_range is not None:
        low, high = model.x_range
        margin = _MIN_RANGE_EXCESS * (high - low)
        is_outside &= (raw_x < low - margin) | (raw_x > high + margin)
    if not is_outside.any():
        return []
    row, term = np.unravel_index((z * is_outside).argmax(), z.shape)
    if model.x_range is None:
        reference = f"from the fitted mean of {model.x_scaling.centre[term]:.4g}"
    else:
        reference = f"outside the fitted range of {low[term]:g} to {high[term]:g}"
    return [
        f"Extrapolation in {is_outside.any(axis=1).sum():,} of {len(z):,} rows: in row "
        f"{row_labels[row]}, '{model.design.terms[term]}' is {raw_x[row, term]:g}, far "
        f"{reference}. The intervals assume that the effect stays linear."
    ]


def _describe_unused_predictors(model: FittedModel, raw_x: np.ndarray) -> list[str]:
    design, messages = model.design, []
    is_constant = (np.ptp(raw_x, axis=0) == 0) & design.is_numeric
    names = [term for term, flag in zip(design.terms, is_constant, strict=True) if flag]
    names += [name for name, levels in design.levels.items() if len(levels) == 1]
    if names:
        messages.append(f"Constant predictors were left out: {format_names(names)}.")
    if names := [name for name, levels in design.levels.items() if len(levels) > len(raw_x) / 2]:
        messages.append(
            f"Most categories of {format_names(names)} occur in one row only. Leave such a "
            "column out if it identifies rows, or convert it if it holds numbers or dates."
        )
    return messages


def _describe_extreme_predictors(
    model: FittedModel, raw_x: np.ndarray, row_labels: Sequence[object]
) -> list[str]:
    """Report values that a gap separates from all others: they alone determine their slope."""
    median = np.median(raw_x, axis=0)
    distances = np.abs(raw_x - median)
    descending = -np.sort(-distances, axis=0)
    max_count = max(1, int(_MAX_EXTREME_FRACTION * len(raw_x)))
    upper, lower = descending[:max_count], descending[1 : max_count + 1]
    robust_sd = 1.4826 * np.median(distances, axis=0)
    has_gap = (upper > np.maximum(_MIN_GAP_RATIO * lower, _MIN_EXTREME_Z * robust_sd)) & (lower > 0)
    terms = np.flatnonzero(has_gap.any(axis=0))
    messages = []
    for term in terms[:MAX_LISTED_NAMES]:
        row = distances[:, term].argmax()
        is_typical = distances[:, term] < upper[has_gap[:, term], term].min()
        typical = raw_x[is_typical, term]
        messages.append(
            f"Extreme predictor value: in row {row_labels[row]}, '{model.design.terms[term]}' is "
            f"{raw_x[row, term]:g}, and {len(typical):,} of its {len(raw_x):,} values are from "
            f"{typical.min():g} to {typical.max():g}. Its coefficients depend on that value. "
            "Correct it, or leave the row out if it is a missing-value code."
        )
    if len(terms) > MAX_LISTED_NAMES:
        messages.append(f"{len(terms) - MAX_LISTED_NAMES:,} more predictors have extreme values.")
    return messages


def _describe_outliers(
    model: FittedModel,
    x: np.ndarray,
    y: np.ndarray,
    is_skewed: np.ndarray,
    row_labels: Sequence[object],
) -> list[str]:
    distances, limit = checks.compute_outlier_distances(model.posterior, x, y)
    limit = max(limit, _MIN_OUTLIER_DISTANCE)
    # The long tail of a skewed outcome is reported as a misfit.
    distances = np.nan_to_num(np.abs(distances))
    is_outlier = distances > np.where(is_skewed, 3 * limit, limit)
    if not is_outlier.any():
        return []
    row, outcome = np.unravel_index((distances * is_outlier).argmax(), y.shape)
    treatment = (
        "This model has no outlier component, so they distort the fit"
        if model.model_name == "bsml"
        else "The predictors do not explain them, and the model gives them little weight"
    )
    return [
        f"Outlying outcome values, more than {limit:.0f} noise sd from the fit: "
        f"{is_outlier.sum():,}. The farthest is '{model.outcome_names[outcome]}' in row "
        f"{row_labels[row]}. {treatment}."
    ]
