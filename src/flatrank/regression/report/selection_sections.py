"""The report's selected predictors, and its evidence for the rank."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from flatrank.regression.fitted import FittedModel
from flatrank.regression.metadata import RANK_CONFIDENCE, Selection
from flatrank.regression.report.figures import truncate_label
from flatrank.regression.report.section import Section
from flatrank.reporting.style import BLUE, GREY, RED

_MAX_BAR_COUNT = 25
_THRESHOLDS = {
    "uncertainty": f"a {RANK_CONFIDENCE:.0%} bound on the error of the fitted values",
    "paper": "the largest singular value of the residuals",
}


def build_selection_section(model: FittedModel, selection: Selection) -> Section:
    terms, title = model.design.terms, "Selected predictors"
    table = pd.DataFrame(
        {
            "predictor": [terms[index] for index in selection.indices],
            "size": selection.sizes,
            "retained": selection.retained_fractions,
        }
    )
    if table.empty:
        return Section("selected", title, ["No predictor stands out from the noise."], table)
    text = [
        f"{len(table):,} of {len(terms):,} predictors are selected. A predictor's size is "
        "the length of its coefficients, in noise standard deviations for one standard deviation "
        "of the predictor. A soft threshold retains a share of each, and one that retains under "
        "a half is a borderline case. Predictions use all predictors."
    ]
    if selection.exceeds_row_count:
        text.append(
            "That is as many as there are rows, or more. Many predictors share the same signal, "
            "and these data cannot say which of them matter."
        )
    top = table.head(_MAX_BAR_COUNT)
    figure = Figure((5, 0.7 + 0.16 * len(top)), layout="constrained")
    axes = figure.subplots()
    axes.barh(top.index, top["size"], 0.6, color=np.where(top["retained"] < 0.5, GREY, BLUE))
    axes.set_yticks(top.index, [truncate_label(name) for name in top["predictor"]])
    axes.set(xlabel="Size", ylim=(len(top) - 0.4, -0.6))
    axes.tick_params(axis="y", length=0)
    caption = f"The {len(top)} largest. Borderline cases are grey."
    return Section("selected", title, text, table, figure, caption)


def build_singular_value_section(model: FittedModel, selection: Selection) -> Section:
    spectrum, factor_count = selection.singular_values, model.posterior.draws.right.shape[1]
    values = np.array(spectrum.values[:factor_count])
    factor_numbers, is_above = np.arange(1, len(values) + 1), values > spectrum.threshold
    reason = "" if model.parameters["rank"] == "auto" else ", because it was asked for"
    text = [
        f"The rank is {model.rank}{reason}. Of the singular values of the fitted values, "
        f"{is_above.sum()} of {len(values)} exceed {spectrum.threshold:.3g}, which is "
        f"{_THRESHOLDS[model.parameters['rank_rule']]}."
    ]
    if model.parameters["rank"] == "auto" and model.rank == model.parameters["max_rank"] < len(
        model.outcome_names
    ):
        text.append("Every factor is in use, so the rank may be higher. Raise --max-rank.")
    table = pd.DataFrame(
        {
            "factor": factor_numbers,
            "singular_value": values,
            "counts": np.where(is_above, "yes", ""),
        }
    )
    figure = Figure((5, 2.4), layout="constrained")
    axes = figure.subplots()
    axes.bar(factor_numbers, values, 0.6, color=np.where(is_above, BLUE, GREY))
    axes.axhline(spectrum.threshold, color=RED, linewidth=0.8)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="Factor", ylabel="Singular value", xlim=(0.4, len(values) + 0.6))
    return Section("rank", "Rank", text, table, figure, "The red line is the threshold.")
