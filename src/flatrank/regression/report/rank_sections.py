"""The report's section on the cross-validated rank."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from flatrank.regression.fitted import FittedModel
from flatrank.regression.metadata import MIN_SCORE_GAIN
from flatrank.regression.report.section import Section
from flatrank.reporting.style import BLUE, GREY


def build_cross_validation_section(model: FittedModel) -> Section:
    rank, scores, automatic = model.rank, model.rank_scores, model.parameters["rank"] == "auto"
    if scores is None:
        reason = "one outcome or one predictor allows no more" if automatic else "it was asked for"
        return Section("rank", "Rank", [f"The rank is {rank}, because {reason}."])
    ranks = np.arange(len(scores.difference))
    table = pd.DataFrame(
        {
            "rank": ranks,
            "log_score": scores.difference,
            "standard_error": scores.standard_error,
            "chosen": np.where(ranks == rank, "yes", ""),
        }
    )
    text = [
        f"Rank {rank} was chosen by {scores.fold_count}-fold cross-validation: it is the smallest "
        f"that predicts held-out rows within one standard error (or {MIN_SCORE_GAIN:g} unit of "
        "log score) of the best."
    ]
    factor_count = model.posterior.draws.right.shape[1]
    if factor_count > rank > 0:
        text.append(
            f"The fit has {factor_count} factors, so that its estimates and intervals "
            f"allow for what is too weak to stand out. --rank {rank} fits exactly {rank}."
        )
    if scores.is_adequate[0]:
        text.append(
            "Rank 0, with no predictors at all, does as well. These data give no clear sign that "
            "the predictors help."
        )
    figure = Figure((5, 2.4), layout="constrained")
    axes = figure.subplots()
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.errorbar(ranks, scores.difference, scores.standard_error, fmt=".-", color=GREY, lw=1)
    axes.plot(rank, scores.difference[rank], "o", color=BLUE, zorder=3)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Rank", ylabel="Held-out log score, less the best")
    caption = "Higher is better. Bars are one standard error, and the chosen rank is blue."
    return Section("rank", "Rank", text, table, figure, caption)
