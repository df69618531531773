"""Tables that compare the assessments of several studies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from flatrank.analysis.verdict import Assessment
from flatrank.core.errors import InputError, format_truncated_list
from flatrank.reporting.export import create_quantity_table

_QUANTITY_COLUMNS = ["flagged", "p_value", "bias", "width_ratio", "coverage_90", "contraction"]
_CONTRAST_COLUMNS = ["flagged", "p_value", "factor", "factor_lower", "factor_upper", "brier_score"]


@dataclass(frozen=True)
class StudyComparison:
    """`assessments` and `summaries` are keyed by the label of the study."""

    assessments: Mapping[str, Assessment]
    summaries: Mapping[str, Mapping[str, Any]]
    common_names: list[str]  # the quantities that all studies tested, worst first
    study_table: pd.DataFrame
    quantity_table: pd.DataFrame

    @property
    def has_bayes_factors(self) -> bool:
        """Whether the studies have `models`. Other studies share no quantity with those."""
        return "factor" in self.quantity_table


def compare_assessments(
    assessments: Mapping[str, Assessment], summaries: Mapping[str, Mapping[str, Any]]
) -> StudyComparison:
    if len(assessments) < 2:
        raise InputError(f"A comparison needs at least 2 studies, but got {len(assessments)}.")
    common_names = _find_common_quantities(assessments)
    table = _stack_quantity_tables(assessments)
    names = list(dict.fromkeys(_sort_by_severity(table)["quantity"]))
    # The quantities that only some studies tested come last, unless they are flagged.
    first_names = common_names | set(table["quantity"][table["flagged"]])
    order = {name: i for i, name in enumerate(sorted(names, key=lambda n: n not in first_names))}
    table = table.sort_values("quantity", key=lambda column: column.map(order), kind="stable")
    studies = _create_study_table(assessments, summaries)
    table = table.merge(studies[["study", "verdict", "seconds_per_simulation"]], on="study")
    sorted_names = [name for name in names if name in common_names]
    return StudyComparison(assessments, summaries, sorted_names, studies, table)


def _find_common_quantities(assessments: Mapping[str, Assessment]) -> set[str]:
    """Return the quantities that all studies tested. Raise `InputError` if none."""
    first, *others = assessments.values()
    common_names = set(first.tested_names).intersection(*(other.tested_names for other in others))
    if not common_names:
        contents = "; ".join(
            f"'{label}' tested {format_truncated_list(assessment.tested_names, 4) or 'none'}"
            for label, assessment in assessments.items()
        )
        remedy = (
            "Give a quantity the same name in all studies, or define a shared one with `derived`."
        )
        if any(assessment.study.is_model_set for assessment in assessments.values()):
            remedy = "All need `models`, with the same names in the same order."
        raise InputError(f"The studies have no tested quantity in common: {contents}. {remedy}")
    return common_names


def _stack_quantity_tables(assessments: Mapping[str, Assessment]) -> pd.DataFrame:
    """Return a row for each study and each of its tested quantities and flagged variables."""
    tables = [create_quantity_table(a).assign(study=label) for label, a in assessments.items()]
    table = pd.concat(tables, ignore_index=True).dropna(subset="p_value")
    columns = _CONTRAST_COLUMNS if "factor" in table else _QUANTITY_COLUMNS
    return table[["quantity", "study", *columns, "diagnosis"]]


def _sort_by_severity(table: pd.DataFrame) -> pd.DataFrame:
    if "factor" in table:
        return table.sort_values("p_value", kind="stable")
    error_size = table["bias"].abs() + np.log(table["width_ratio"]).abs()
    return table.iloc[np.lexsort((-error_size, table["p_value"]))]


def _create_study_table(
    assessments: Mapping[str, Assessment], summaries: Mapping[str, Mapping]
) -> pd.DataFrame:
    """Return a row per study, with its stored verdict and its cost."""
    rows = []
    for label, assessment in assessments.items():
        records, summary = assessment.records, summaries[label]
        seconds = pd.Series(records["seconds"])
        ess_per_second = (records["min_ess"] / seconds.where(seconds > 0))[assessment.used_mask]
        rows.append(
            {
                "study": label,
                "verdict": summary["verdict"],
                "flagged_count": len(summary["flagged"]),
                "simulations_run": len(records),
                "simulations_used": assessment.used_count,
                "unusable_fraction": (records["status"] != "ok").mean(),
                "divergent_fraction": (records["divergences"] > 0).mean(),
                "seconds_per_simulation": seconds.mean(),
                "ess_per_second": ess_per_second.dropna().median(),
            }
        )
    return pd.DataFrame(rows)
