"""The sentences that explain a verdict."""

from typing import Any

import numpy as np

from flatrank.analysis.findings import Finding, FindingKind
from flatrank.analysis.reasons import describe_extreme_truths
from flatrank.analysis.selection import StopReason
from flatrank.analysis.verdict import Assessment
from flatrank.core.errors import format_truncated_list
from flatrank.core.types import Status
from flatrank.reporting.check_sentences import describe_checks
from flatrank.reporting.diagnosis import describe_finding
from flatrank.storage.manifest import RunManifest

_MAX_DIAGNOSIS_COUNTS = {FindingKind.VARIABLE: 3, FindingKind.QUANTITY: 5, FindingKind.POINTWISE: 2}
_NAME_LIST_PREFIXES = {
    "uninformed": "Learning nothing from the data, with a posterior like the prior",
    "constant": "Constant, so not tested",
    "deterministic": "Equal to the truth in every draw, so not tested",
    "unranked": "Unranked, being in only one of truth and posterior",
}


def create_explanation(
    summary: dict[str, Any], assessment: Assessment, manifest: RunManifest
) -> list[str]:
    counts, protocol = summary["simulations"], assessment.study.protocol
    basis = f"{counts['used']:,} simulations used of {counts['run']:,} run"
    sentences = []
    if assessment.findings:
        sentences += _describe_failure(assessment, basis)
    elif assessment.names and assessment.are_tests_valid:
        scope = _format_count(summary["quantities"], "quantity", "quantities")
        sentences.append(f"No test finds fault with {scope} ({basis}).")
    sentences += assessment.inconclusive_reasons
    if summary["verdict"] == "pass":
        sentences += [_describe_power(**summary["detectable"]), _describe_coverage(summary)]
    if protocol.allow_low_ess and counts["run"]:
        fraction = counts["statuses"].get(Status.LOW_ESS, 0) / counts["run"]
        sentences.append(
            f"The ESS rule of {protocol.name} dropped {fraction:.0%} of the simulations."
        )
    if counts["divergent"]:
        sentences.append(f"Fits with divergences, which are kept: {counts['divergent']:,}.")
    for key, prefix in _NAME_LIST_PREFIXES.items():
        if summary[key]:
            sentences.append(f"{prefix}: {format_truncated_list(summary[key])}.")
    if names := summary["coverage"]["data_unreadable"]:
        sentences.append(f"Data of a type that cannot be tested: {format_truncated_list(names)}.")
    if manifest.is_imported:
        sentences += [f"Not tested: {description}." for description in summary["tests_not_run"]]
    return [*sentences, *describe_checks(assessment), *manifest.notes]


def _describe_failure(assessment: Assessment, basis: str) -> list[str]:
    findings = {kind: [f for f in assessment.findings if f.kind is kind] for kind in FindingKind}
    if flagged_count := len(findings[FindingKind.QUANTITY]):
        subject = (
            f"{flagged_count:,} of {_format_count(len(assessment.names), 'quantity', 'quantities')}"
        )
    elif variables := findings[FindingKind.VARIABLE]:
        subject = f"{format_truncated_list([finding.name for finding in variables])} as a whole"
    else:
        subject = "the log likelihood of single observations"
    suffix = ", stopped early" if assessment.stop_reason is StopReason.STOPPED_EARLY else ""
    sentences = [f"Miscalibrated: {subject} ({basis}{suffix})."]
    described: list[Finding] = []
    for kind, max_count in _MAX_DIAGNOSIS_COUNTS.items():
        is_copy = [kind is FindingKind.QUANTITY and f.is_redundant for f in findings[kind]]
        described += [f for f, skip in zip(findings[kind], is_copy, strict=True) if not skip][
            :max_count
        ]
    sentences += [f"{f.name}: {describe_finding(assessment, f)}." for f in described]
    described_names = {finding.name for finding in described}
    if other_names := [name for name in assessment.flagged_names if name not in described_names]:
        sentences.append(f"Also flagged: {format_truncated_list(other_names)}.")
    if extreme_truths := describe_extreme_truths(assessment, assessment.used_mask):
        sentences.append(
            f"{extreme_truths} simulations: the prior may be too wide to compute with."
        )
    if "lp__" in assessment.names:
        log_densities = assessment.get_column("truth")[:, assessment.names.index("lp__")]
        if zero_count := np.isneginf(log_densities).sum():
            sentences.append(
                f"The model gives the truth zero density in {zero_count:,} simulations."
            )
    return sentences


def _describe_power(bias: float | None, width: float | None) -> str:
    errors = [f"a bias of {bias:.2g} posterior sd"] if bias else []
    errors += [f"a width off by {100 * width:.{0 if width > 0.1 else 1}f}%"] if width else []
    if not errors:
        return "With so few simulations and draws, even a large error could be missed."
    return (
        f"In any one of them, {' or '.join(errors)} would be found four times in five, if every "
        "fit had it. An error in dependence, or in few data sets or observations, must be larger."
        + ("" if width else " Even a large error in width could be missed.")
    )


def _describe_coverage(summary: dict[str, Any]) -> str:
    coverage = summary["coverage"]
    parts = [
        _format_count(coverage[key], singular, plural)
        for key, singular, plural in (
            ("data_elements", "data element", "data elements"),
            ("pairs", "pair of quantities", "pairs of quantities"),
            ("variables", "variable as a whole", "variables as a whole"),
            ("log_lik_terms", "term of log_lik", "terms of log_lik"),
        )
        if coverage[key]
    ]
    gaps = [] if coverage["data_simulations"] else ["the use of data, since none were seen to vary"]
    if omitted_count := coverage["data_elements_omitted"]:
        gaps.append(_format_count(omitted_count, "data element", "data elements"))
    if 0 < coverage["data_simulations"] < summary["simulations"]["used"]:
        gaps.append(f"the data after the first {coverage['data_simulations']:,} simulations")
    if coverage["pairs_omitted"]:
        gaps.append(_format_count(coverage["pairs_omitted"], "pair", "pairs"))
    tested = f"Also tested: {', '.join(parts + summary['joint'])}. " if parts else ""
    return tested + (
        f"Left out: {'; '.join(gaps)}." if gaps else "No data element or pair was left out."
    )


def _format_count(count: int, singular: str, plural: str) -> str:
    return f"{count:,} {singular if count == 1 else plural}"
