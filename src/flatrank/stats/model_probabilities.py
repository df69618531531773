"""Tests of one model's posterior probability (Modrák et al. 2025), as one family.

k is 1 in a simulation whose data came from that model, and x is the model's probability. If x is
right, then given the data the k are independent with P(k = 1) = x. No test rejects an error that
is within the standard error of the log odds, even if every simulation has it in one direction.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from flatrank.stats.binary_outcomes import bound_mean_tail, bound_score_tail, compute_count_tail
from flatrank.stats.multiple_testing import DataFeatures
from flatrank.stats.reliability import ReliabilityCurve
from flatrank.stats.scores import compute_unit_scores

# The relative part of alpha for each kind of test. Kinds that cannot run get none.
WEIGHTS = {"factor": 40, "prior": 10, "slope": 15, "extreme": 5, "data": 20, "reliability": 10}
MAX_LOG_ODDS = 40  # larger magnitudes are clipped, which only makes a test more conservative
_FEATURES_PER_BLOCK = 512
_CANDIDATE_COUNT = 3  # of a block's largest z scores, whose tail bounds are computed
_SUMMARY_WEIGHT, _ELEMENT_WEIGHT = 0.6, 0.4


@dataclass(frozen=True)
class ProbabilityTestInput:
    """Arrays have a value for each usable simulation."""

    log_odds: np.ndarray  # of the model against the others, within `MAX_LOG_ODDS`
    is_true: np.ndarray
    standard_errors: np.ndarray  # of `log_odds`
    prior_probability: float | None  # None if the simulations were selected by their data
    data: DataFeatures | None = None
    unusable_count: int = 0
    # The unusable simulations that have no data. Their loss can depend on the true model.
    lost_count: int = 0

    @cached_property
    def probabilities(self) -> np.ndarray:
        return expit(self.log_odds)

    @cached_property
    def variances(self) -> np.ndarray:
        return self.probabilities * expit(-self.log_odds)

    @property
    def outcome_log_odds(self) -> np.ndarray:
        """The log odds of the value that k took."""
        return np.where(self.is_true, self.log_odds, -self.log_odds)

    @cached_property
    def tolerances(self) -> np.ndarray:
        """The largest change of each probability that one standard error can make."""
        magnitudes = np.abs(self.log_odds)
        return expit(self.standard_errors - magnitudes) - expit(-magnitudes)


class DataAssociation(NamedTuple):
    """The feature that best predicts k - x. `p_value` is corrected for all features."""

    p_value: float
    z_score: float = 0
    feature_index: int = 0
    is_magnitude: bool = False  # the predictor is the feature's distance from its center


@dataclass(frozen=True)
class ProbabilityTestResults:
    p_values: dict[str, float]  # by kind of test, and corrected: one of at most alpha rejects
    corrections: dict[str, float]
    association: DataAssociation | None

    @property
    def p_value(self) -> float:
        return min(self.p_values.values())


def run_probability_tests(
    inputs: ProbabilityTestInput, alpha: float, alpha_fraction: float, rng: np.random.Generator
) -> ProbabilityTestResults:
    """Run every applicable test. Together they may spend `alpha_fraction` of `alpha`."""
    is_applicable = {"prior": inputs.prior_probability is not None, "data": bool(inputs.data)}
    weights = {kind: w for kind, w in WEIGHTS.items() if is_applicable.get(kind, True)}
    corrections = {k: sum(weights.values()) / (w * alpha_fraction) for k, w in weights.items()}
    centered_log_odds = _remove_projection(
        inputs.log_odds, np.ones(len(inputs.is_true)), inputs.variances
    )
    p_values = {
        "factor": _run_count_test(inputs),
        "slope": _run_score_test(inputs, centered_log_odds, slice(None)),
        "extreme": _run_extreme_outcome_test(inputs),
    }
    if inputs.prior_probability is not None:
        p_values["prior"] = _run_mean_probability_test(inputs, inputs.prior_probability)
    association = _run_data_test(inputs, inputs.data) if inputs.data else None
    if association:
        p_values["data"] = association.p_value
    # Resampling is slow only where it rejects, so it is skipped if the verdict is already known.
    if all(p_value * corrections[kind] > alpha for kind, p_value in p_values.items()):
        p_values["reliability"] = _run_reliability_test(
            inputs, alpha / corrections["reliability"], rng
        )
    corrected = {kind: min(p_value * corrections[kind], 1.0) for kind, p_value in p_values.items()}
    return ProbabilityTestResults(corrected, corrections, association)


def _run_count_test(inputs: ProbabilityTestInput) -> float:
    """Test sum(k) against sum(x), which is the most powerful test of a constant factor."""
    tails = [
        compute_count_tail(
            sign * inputs.log_odds + inputs.standard_errors, int(outcomes.sum()) - inputs.lost_count
        )
        for sign, outcomes in ((1, inputs.is_true), (-1, ~inputs.is_true))
    ]
    return 2 * min(tails)


def _run_mean_probability_test(inputs: ProbabilityTestInput, prior_probability: float) -> float:
    """Test mean(x) against the prior. An unusable simulation gets the least significant x."""
    padding = (0, inputs.unusable_count)
    tails = [
        bound_mean_tail(np.pad(expit(sign * inputs.log_odds - inputs.standard_errors), padding), p)
        for sign, p in ((1, prior_probability), (-1, 1 - prior_probability))
    ]
    return 2 * min(tails)


def _run_extreme_outcome_test(inputs: ProbabilityTestInput) -> float:
    """Test the least probable k, by a union bound. One gross error is lost in the other sums."""
    smallest_probability = expit(inputs.outcome_log_odds + inputs.standard_errors).min()
    return (len(inputs.is_true) + inputs.unusable_count) * float(smallest_probability)


def _run_reliability_test(
    inputs: ProbabilityTestInput, level: float, rng: np.random.Generator
) -> float:
    squared_errors = np.square(inputs.tolerances)
    tolerance = math.sqrt((squared_errors.sum() + inputs.lost_count) / len(squared_errors))
    curve = ReliabilityCurve(inputs.probabilities, inputs.is_true)
    return curve.compute_p_value(tolerance, level, rng)


def _run_score_test(
    inputs: ProbabilityTestInput, weights: np.ndarray, rows: np.ndarray | slice
) -> float:
    """Test sum(weights * (k - x)) over `rows`. `weights` must be functions of the data."""
    score = weights @ (inputs.is_true - inputs.probabilities)[rows]
    tolerance = np.abs(weights) @ inputs.tolerances[rows]
    tolerance += inputs.lost_count * np.abs(weights).max()
    signed_weights = np.sign(score) * weights
    return 2 * bound_score_tail(inputs.log_odds[rows], signed_weights, abs(score) - tolerance)


def _run_data_test(inputs: ProbabilityTestInput, data: DataFeatures) -> DataAssociation:
    """Test k - x against each feature and its magnitude, with the log odds regressed out."""
    rows = data.row_indices
    variances, residuals = inputs.variances[rows], (inputs.is_true - inputs.probabilities)[rows]
    constant = np.ones(len(rows))
    centered_log_odds = _remove_projection(inputs.log_odds[rows], constant, variances)
    groups = [(data.is_summary, _SUMMARY_WEIGHT), (~data.is_summary, _ELEMENT_WEIGHT)]
    groups = [(np.flatnonzero(mask), weight) for mask, weight in groups if mask.any()]
    candidates = []
    for indices, weight in groups:
        correction = 2 * len(indices) * sum(w for _, w in groups) / weight
        for start in range(0, len(indices), _FEATURES_PER_BLOCK):
            block = indices[start : start + _FEATURES_PER_BLOCK]
            scores = compute_unit_scores(data.values[:, block]) * math.sqrt(len(rows))
            predictors = np.vstack([scores, np.square(scores)])
            for regressor in constant, centered_log_odds:
                predictors = _remove_projection(predictors, regressor, variances)
            z_scores = predictors @ residuals / np.sqrt(predictors**2 @ variances + 1e-9)
            for row in np.argsort(-np.abs(z_scores), kind="stable")[:_CANDIDATE_COUNT].tolist():
                p_value = correction * _run_score_test(inputs, predictors[row], rows)
                feature = int(block[row % len(block)]), row >= len(block)
                candidates.append(DataAssociation(p_value, float(z_scores[row]), *feature))
    return min(candidates, key=lambda each: (each.p_value, -abs(each.z_score)))


def _remove_projection(
    values: np.ndarray, regressor: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the weighted least-squares residuals of each row. Rounding errors become 0."""
    weighted = regressor * weights
    coefficients = values @ weighted / max(regressor @ weighted, 1e-300)
    residuals = values - np.multiply.outer(coefficients, regressor)
    return np.where(np.abs(residuals) > 1e-6, residuals, 0)
