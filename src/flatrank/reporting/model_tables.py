"""The tables of a `models` study."""

import numpy as np
import pandas as pd

from flatrank.analysis.model_assessment import ModelAssessment
from flatrank.reporting.model_explanation import describe_contrast
from flatrank.stats.model_probabilities import WEIGHTS

_FACTOR_COLUMNS = ("factor", "factor_lower", "factor_upper")
_CONTRAST_COLUMNS = (
    *("quantity", "p_value", "flagged", "diagnosis", "kind"),
    *(*_FACTOR_COLUMNS, "detectable_factor", "brier_score"),
    *(f"p_{kind}" for kind in WEIGHTS),
)


def create_contrast_table(assessment: ModelAssessment) -> pd.DataFrame:
    """Return the content of quantities.csv: a row for each Bayes factor, worst first."""
    rows = [
        {
            "quantity": contrast.name,
            "p_value": contrast.results.p_value,
            "flagged": bool(contrast.rejected_kinds),
            "diagnosis": describe_contrast(assessment, contrast),
            "kind": "bayes_factor",
            **dict(zip(_FACTOR_COLUMNS, np.exp(contrast.factor), strict=True)),
            "detectable_factor": contrast.detectable_factor or np.nan,
            "brier_score": np.square(
                contrast.inputs.probabilities - contrast.inputs.is_true
            ).mean(),
            **{f"p_{kind}": p_value for kind, p_value in contrast.results.p_values.items()},
        }
        for contrast in assessment.sorted_contrasts
    ]
    return pd.DataFrame(rows, columns=list(_CONTRAST_COLUMNS))


def create_model_columns(assessment: ModelAssessment) -> dict[str, np.ndarray]:
    """Return the columns that simulations.csv gains. A simulation without data has no model."""
    records, names = assessment.records, assessment.records.names
    labels = np.array([*names, None], object)
    is_true = np.column_stack([records["truth"] == 1, np.ones(len(records), bool)])
    columns = {"true_model": labels[is_true.argmax(axis=1)]}
    for index, name in enumerate(records.model_names):
        columns[f"probability[{name}]"] = records["mean"][:, index]
        columns[f"log_marginal[{name}]"] = records["log_marginal"][:, index]
        columns[f"log_marginal_error[{name}]"] = records["log_marginal_error"][:, index]
    return columns
