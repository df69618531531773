"""The sentences and the summary of a `models` study."""

import math
from typing import Any

import numpy as np

from flatrank.analysis.model_assessment import Contrast, ModelAssessment
from flatrank.analysis.selection import StopReason
from flatrank.core.config import is_stan_program
from flatrank.stats.bayes_factor_error import estimate_prior_log_factor, estimate_slope
from flatrank.storage.manifest import RunManifest

_MAX_DIAGNOSIS_COUNT = 5
_MIN_SLOPE = 0.05  # under this, the log odds say almost nothing about the true model
_CONSTANT_HINT = (
    "A constant factor points to a missing normalising constant, such as that of the prior of a "
    "bounded parameter"
)


def complete_model_summary(
    summary: dict[str, Any], assessment: ModelAssessment, manifest: RunManifest
) -> dict[str, Any]:
    """Return `summary` with the explanation, and the keys that only a `models` study has."""
    summary = summary | {
        "quantities": len(assessment.contrasts),
        "tests_not_run": [],
        "models": _summarize_models(assessment),
    }
    if assessment.study.accept:
        summary["tests_not_run"] = ["the mean probability against the prior, which `accept` alters"]
    return summary | {"explanation": [*_list_sentences(summary, assessment), *manifest.notes]}


def describe_contrast(assessment: ModelAssessment, contrast: Contrast) -> str:
    """Return the diagnosis of `contrast`, whose subject is the Bayes factor. It is "" if none."""
    rejected_kinds, prior_probability = contrast.rejected_kinds, contrast.inputs.prior_probability
    if not rejected_kinds:
        return ""
    phrases, remaining_kinds = [], contrast.other_error_kinds
    if "factor" in rejected_kinds:
        phrases.append(("on average " if remaining_kinds else "") + _describe_factor(contrast))
    elif "prior" in rejected_kinds and prior_probability:
        log_factor = estimate_prior_log_factor(contrast.inputs, prior_probability)
        phrases.append(
            f"{_describe_direction(log_factor)}, by a factor of about "
            f"{_format_factor(log_factor)}, since {contrast.model_name} has mean probability "
            f"{contrast.inputs.probabilities.mean():.3g} and prior {prior_probability:.3g}"
        )
    if "extreme" in remaining_kinds:
        indices = assessment.records["simulation"][assessment.used_mask]
        log_odds = contrast.inputs.outcome_log_odds
        phrases.append(
            f"decisive for the wrong model in simulation {indices[log_odds.argmin()]}, by odds of "
            f"at least {math.exp(-log_odds.min()):.1g}"
        )
    if "slope" in remaining_kinds:
        phrases.append(_describe_slope(estimate_slope(contrast.inputs)[0]))
    elif "data" in remaining_kinds and (association := contrast.corrected.results.association):
        name = assessment.data_features[0][association.feature_index]
        level = "far from its median" if association.is_magnitude else "high"
        direction = _describe_direction(-association.z_score)
        phrases.append(f"ignores data, or misreads it: {direction} where {name} is {level}")
    elif "reliability" in remaining_kinds:
        phrases.append("wrong for some data sets: see the reliability plot")
    return "; ".join(phrases)


def _summarize_models(assessment: ModelAssessment) -> list[dict[str, Any]]:
    study, records, used_mask = assessment.study, assessment.records, assessment.used_mask
    rows = []
    for index, name in enumerate(study.model_names):
        row = {"name": name, "prior_probability": study.prior_probabilities[index]}
        if used_mask.any():
            errors = records["log_marginal_error"][used_mask, index]
            row |= {
                "true_count": int(records["truth"][used_mask, index].sum()),
                "mean_probability": float(records["mean"][used_mask, index].mean()),
                "median_standard_error": float(np.median(errors)),
                "max_standard_error": float(errors.max()),
            }
        rows.append(row)
    return rows


def _list_sentences(summary: dict[str, Any], assessment: ModelAssessment) -> list[str]:
    counts, study, sentences = summary["simulations"], assessment.study, []
    basis = f"{counts['used']:,} simulations used of {counts['run']:,} run"
    subject = f"the posterior probabilities of {len(study.model_names)} models"
    if assessment.findings:
        suffix = ", stopped early" if assessment.stop_reason is StopReason.STOPPED_EARLY else ""
        sentences += [f"Miscalibrated: {subject} ({basis}{suffix}).", *_list_diagnoses(assessment)]
    elif assessment.contrasts:
        sentences.append(f"No test finds fault with {subject} ({basis}).")
    sentences += assessment.inconclusive_reasons
    if summary["verdict"] == "pass":
        factor = _format_factor(math.log(summary["detectable"]["factor"]))
        sentences.append(
            f"A Bayes factor off by a factor of {factor} would be found four times in five, if "
            "every simulation had that error. An error in few data sets, or in Bayes factors that "
            "are already decisive, must be larger."
        )
    if any(model.get("max_standard_error") for model in summary["models"]):
        error = max(model["median_standard_error"] for model in summary["models"])
        sentences.append(
            f"The log marginal likelihoods have a median standard error of up to {error:.2g}, "
            "which the tests allow for."
        )
    if counts["divergent"]:
        sentences.append(f"Simulations with divergences, which are kept: {counts['divergent']:,}.")
    if study.has_derived_simulator:
        sentences.append(
            "A simulator that is derived from its program tests the marginal likelihood and its "
            "normalising constants. An independent one would also test that the program is the "
            "model you intend."
        )
    return sentences


def _list_diagnoses(assessment: ModelAssessment) -> list[str]:
    contrasts = [contrast for contrast in assessment.sorted_contrasts if contrast.rejected_kinds]
    sentences = [
        f"The Bayes factor of {contrast.name}: {describe_contrast(assessment, contrast)}."
        for contrast in contrasts[:_MAX_DIAGNOSIS_COUNT]
    ]
    if contrasts[0].rejected_kinds & {"factor", "prior"} and not contrasts[0].other_error_kinds:
        has_program = any(is_stan_program(each.model) for each in assessment.study.models or ())
        example = ". In Stan, truncate that prior with `T[lower, upper]`." if has_program else "."
        sentences.append(_CONSTANT_HINT + example)
    return sentences


def _describe_factor(contrast: Contrast) -> str:
    log_factor, *limits = contrast.factor
    low, high = sorted(limits, key=abs)
    text = f"{_describe_direction(log_factor)}, by a factor of"
    if math.isinf(log_factor):
        return f"{text} at least {_format_factor(low)}"
    interval = f"{_format_factor(low)} to {_format_factor(high)}"
    return f"{text} about {_format_factor(log_factor)} (95% interval {interval})"


def _describe_slope(slope: float) -> str:
    if slope < -_MIN_SLOPE:
        return "reversed: it favours the model that did not simulate the data"
    if slope < _MIN_SLOPE:
        return "too extreme: it says almost nothing about the true model"
    if slope < 1:
        return f"too extreme: its logarithm is about {1 / slope:.2g} times too large"
    return f"too close to 1: its logarithm is about {slope:.2g} times too small"


def _describe_direction(log_factor: float) -> str:
    return "too high" if log_factor > 0 else "too low"


def _format_factor(log_factor: float) -> str:
    factor = math.exp(abs(log_factor))
    return f"{factor:.2f}" if factor < 10 else f"{factor:.3g}"
