"""Sentences for the findings of a study. Their subject is the posterior.

A sentence states only effects that the ranks show. A score is the normal quantile of the truth's
rank, so a positive mean says that the posterior is too low, and an sd over 1 that it is too narrow.
"""

import numpy as np
from scipy.special import ndtri

from flatrank.analysis.findings import DIAGNOSIS_LEVEL, Finding, FindingKind
from flatrank.analysis.verdict import Assessment
from flatrank.stats.moments import run_moment_tests
from flatrank.stats.multiple_testing import RankTestResults

# A large error of one kind also has small effects on other tests, which are left out.
_MIN_RELATIVE_SIZE = 1 / 3
_MIN_AGREEMENT = 0.75  # of the elements, for a statement about all of a variable
_REGION_LEVEL = 0.01

Effect = tuple[float, str]  # a size that is comparable between kinds, and a phrase


def describe_finding(assessment: Assessment, finding: Finding) -> str:
    results = assessment.test_results
    assert results
    if finding.kind is FindingKind.VARIABLE:
        return _describe_variable(assessment, finding)
    if finding.kind is FindingKind.POINTWISE:
        return _describe_observation(results, finding.index)
    return _describe_quantity(assessment, results, finding.index)


def get_predictor(
    assessment: Assessment, kind: str, index: int
) -> tuple[str, np.ndarray, np.ndarray]:
    """Return the name and values of what quantity `index` is associated with, and its ranks.

    `kind` is "estimate" or "data".
    """
    uniform_ranks, (names, data) = assessment.uniform_ranks[:, index], assessment.data_features
    if kind == "estimate":
        column = assessment.tested_indices[index]
        estimates = assessment.records["pooled_mean"][assessment.used_mask, column]
        return "its estimate", estimates, uniform_ranks
    assert data and assessment.test_results
    associations = assessment.test_results.associations[kind]
    name, values = names[column := associations.feature_index[index]], data.values[:, column]
    is_known = ~np.isnan(values)
    values, uniform_ranks = values[is_known], uniform_ranks[data.row_indices[is_known]]
    if associations.is_magnitude[index]:
        return f"the magnitude of {name}", np.abs(values - np.median(values)), uniform_ranks
    return name, values, uniform_ranks


def _describe_quantity(assessment: Assessment, results: RankTestResults, index: int) -> str:
    alpha, moments = assessment.study.alpha, results.moments
    rejected = {kind for kind, p_values in results.p_values.items() if p_values[index] <= alpha}
    if rejected == {"gamma"}:
        # The gamma test has no direction, so one is taken from a moment that is significant alone.
        p_values = {"shift": moments.shift_p_value, "spread": moments.spread_p_value}
        rejected = {kind for kind, values in p_values.items() if values[index] <= alpha}
        if not rejected:
            return "wrong shape: its centre and width look right, but the ranks are not flat"
    is_saturated, sd = results.is_saturated[index], moments.sd[index]
    qualifier = "at least" if is_saturated else "about"
    effects = []
    if "shift" in rejected:
        effects.append(_describe_shift(moments.mean[index], qualifier))
    if "spread" in rejected and not (is_saturated and sd < 1):
        effects.append(_describe_width(sd, qualifier))
    for kind, associations in results.associations.items():
        if associations.p_value[index] <= alpha:
            effects.append(_describe_association(assessment, results, kind, index))
    if "joint" in rejected:
        effects.append(_describe_pair(assessment, results, index))
    return _join_effects(effects) or "wrong shape: too many ranks are extreme"


def _join_effects(effects: list[Effect], separator: str = "; ") -> str:
    effects = sorted(effects, reverse=True)
    return separator.join(t for size, t in effects if size >= _MIN_RELATIVE_SIZE * effects[0][0])


def _describe_shift(mean: float, qualifier: str = "about") -> Effect:
    size = f"{abs(mean):.{2 if abs(mean) >= 0.02 else 3}f}"
    return abs(mean), f"too {'high' if mean < 0 else 'low'}, by {qualifier} {size} posterior sd"


def _describe_width(sd: float, qualifier: str = "about") -> Effect:
    factor = max(sd, 1 / sd)
    direction = "narrow" if sd > 1 else "wide"
    return 1.4 * (1 - 1 / factor), f"too {direction}, by a factor of {qualifier} {factor:.2f}"


def _describe_association(
    assessment: Assessment, results: RankTestResults, kind: str, index: int
) -> Effect:
    """Name the predictor, and the errors that are significant in its lowest and highest thirds."""
    associations = results.associations[kind]
    correlation, is_width = associations.correlation[index], associations.is_width[index]
    name, values, uniform_ranks = get_predictor(assessment, kind, index)
    text = f"follows {name} (correlation {correlation:+.2f})"
    if is_width:
        text = f"the size of its error {text}"
    else:
        text = f"{'ignores data, or misreads it: ' if kind == 'data' else ''}its error {text}"
    if kind == "data" and not is_width:
        return abs(correlation), text
    regions = []
    lower, upper = np.quantile(values, [1 / 3, 2 / 3], method="inverted_cdf")
    for mask, level, bound in (
        (values <= lower, "low", f"at most {lower:.3g}"),
        ((values >= upper) & (values > lower), "high", f"at least {upper:.3g}"),
    ):
        moments = run_moment_tests(ndtri(uniform_ranks[mask, None]))
        mean, sd = moments.mean[0], moments.sd[0]
        words = []
        if moments.shift_p_value[0] <= _REGION_LEVEL:
            words.append((abs(mean), "too high" if mean < 0 else "too low"))
        # Ranks that are all at one end have a small sd, whatever the posterior's width.
        if moments.spread_p_value[0] <= _REGION_LEVEL and (sd > 1 or abs(mean) < 1):
            words.append((_describe_width(sd)[0], "too narrow" if sd > 1 else "too wide"))
        if words:
            region = bound if kind == "estimate" else level
            regions.append(f"{_join_effects(words, ' and ')} where that is {region}")
    return abs(correlation), f"{text}: {', and '.join(regions)}" if regions else text


def _describe_pair(assessment: Assessment, results: RankTestResults, index: int) -> Effect:
    text = f"wrong dependence on {assessment.names[results.pairs.partner_index[index]]}"
    if np.isnan(error := results.pairs.correlation_error[index]):
        return 1, text
    direction = "low" if error > 0 else "high"
    return abs(error), f"{text}: correlation too {direction}, by roughly {min(abs(error), 1):.2f}"


def _describe_variable(assessment: Assessment, finding: Finding) -> str:
    name, error = finding.name, finding.shared_error
    if error is None:
        other = assessment.variable_statistics[0][finding.index].other
        return f"its elements have the wrong dependence on the corresponding elements of {other}"
    effects = []

    def add_effect(size: float, agreement: float, predicate: str) -> None:
        is_common = agreement >= _MIN_AGREEMENT
        subject = f"all of {name} is" if is_common else f"on average, the elements of {name} are"
        effects.append((size, f"{subject} {predicate}"))

    if error.shift_p_value <= DIAGNOSIS_LEVEL:
        size, text = _describe_shift(error.mean)
        add_effect(size, error.shift_agreement, text)
    if error.spread_p_value <= DIAGNOSIS_LEVEL and (error.sd > 1 or abs(error.mean) < 1):
        fraction, direction = 1 / error.sd - 1, "narrow" if error.sd > 1 else "wide"
        text = f"about {abs(fraction):.{0 if abs(fraction) > 0.05 else 1}%} too {direction}"
        add_effect(_describe_width(error.sd)[0], error.spread_agreement, text)
    return _join_effects(effects) or (
        "its elements are wrong together, though not on average, as when their dependence is wrong"
    )


def _describe_observation(results: RankTestResults, index: int) -> str:
    moments = results.pointwise_moments
    if moments.shift_p_value[index] > DIAGNOSIS_LEVEL:
        direction = "often" if moments.sd[index] > 1 else "rarely"
        return f"the truth's log likelihood of this observation is extreme too {direction}"
    if moments.mean[index] > 0:
        return "the draws fit this observation worse than the truth does, as when it is ignored"
    return "the draws fit this observation better than the truth does, as when it counts twice"
