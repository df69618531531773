"""Attributes the rejections of the tests to variables, quantities and observations."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.special import ndtri

from flatrank.analysis.selected_ranks import SelectedRanks
from flatrank.stats.moments import SharedError, estimate_shared_error
from flatrank.stats.multiple_testing import RankTestResults

# A diagnosis mentions an effect, after a test has rejected, if its own p-value is at most this.
DIAGNOSIS_LEVEL = 1e-3
_MAX_POINTWISE_FINDING_COUNT = 5


class FindingKind(StrEnum):
    QUANTITY = "quantity"
    VARIABLE = "variable"
    POINTWISE = "pointwise"


@dataclass(frozen=True)
class Finding:
    """`index` is that of the tested quantity, the variable statistic or the term of `log_lik`."""

    name: str
    kind: FindingKind
    index: int
    p_value: float
    shared_error: SharedError | None = None  # of a variable's elements
    is_redundant: bool = False  # a variable most of whose elements are flagged, or a copy


def list_findings(
    selected: SelectedRanks, results: RankTestResults, severity_order: np.ndarray
) -> list[Finding]:
    """Return the findings on variables, quantities and terms of `log_lik`, each worst first."""
    alpha, p_values = selected.study.alpha, results.p_value
    findings = _list_variable_findings(selected, results)
    findings += [
        Finding(
            selected.names[index],
            FindingKind.QUANTITY,
            index,
            p_values[index],
            is_redundant=not selected.is_original[index],
        )
        for index in severity_order[: (p_values <= alpha).sum()].tolist()
    ]
    p_values = results.pointwise_p_values
    order = np.lexsort((-np.abs(results.pointwise_moments.mean), p_values))
    return findings + [
        Finding(selected.records.pointwise_names[i], FindingKind.POINTWISE, i, p_values[i])
        for i in order[: min((p_values <= alpha).sum(), _MAX_POINTWISE_FINDING_COUNT)].tolist()
    ]


def _list_variable_findings(selected: SelectedRanks, results: RankTestResults) -> list[Finding]:
    alpha, p_values = selected.study.alpha, results.variable_p_values
    is_flagged, labels = results.p_value <= alpha, selected.variable_statistics[0]
    findings: dict[str, Finding] = {}
    # An error within a variable also affects its products with others, so those come last.
    for index in sorted(
        np.flatnonzero(p_values <= alpha).tolist(),
        key=lambda i: (bool(labels[i].other), p_values[i]),
    ):
        _, name, other = labels[index]
        elements = np.array(selected.variable_indices[name])
        if name in findings or other in findings:
            continue
        if other:
            if not is_flagged[[*elements, *selected.variable_indices[other]]].any():
                findings[name] = Finding(name, FindingKind.VARIABLE, index, p_values[index])
            continue
        is_mostly_flagged = bool(is_flagged[elements].mean() >= 0.5)
        # A few wrong elements move the sums too, but are no error of the whole variable.
        columns = elements if is_mostly_flagged else elements[~is_flagged[elements]]
        error = estimate_shared_error(ndtri(selected.uniform_ranks[:, columns]))
        is_shared = min(error.shift_p_value, error.spread_p_value) <= DIAGNOSIS_LEVEL
        if is_shared or not is_flagged[elements].any():
            findings[name] = Finding(
                name, FindingKind.VARIABLE, index, p_values[index], error, is_mostly_flagged
            )
    return list(findings.values())
