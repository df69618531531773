"""The verdict on a `models` study, which tests posterior model probabilities in place of ranks."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from flatrank.analysis import reasons
from flatrank.analysis.findings import Finding, FindingKind
from flatrank.analysis.selection import MIN_USABLE_COUNT
from flatrank.analysis.verdict import Assessment, get_alpha_fraction
from flatrank.core.random_streams import Stream, create_rng
from flatrank.core.types import Status
from flatrank.stats import bayes_factor_error
from flatrank.stats.model_probabilities import (
    MAX_LOG_ODDS,
    ProbabilityTestInput,
    ProbabilityTestResults,
    run_probability_tests,
)

MAX_DETECTABLE_FACTOR = 10  # a study that would miss a larger error cannot pass
_SLOPE_LEVEL = 0.01  # of the diagnosis of a slope, after any test has rejected
_LOG_ZERO = -1e300  # stands for a marginal likelihood of 0, so that differences are defined


@dataclass(frozen=True)
class Contrast:
    """The odds of one model against the other model, or against all the others."""

    model_name: str
    alternative_name: str
    inputs: ProbabilityTestInput
    alpha: float
    alpha_fraction: float
    seed: int

    @property
    def name(self) -> str:
        return f"{self.model_name} over {self.alternative_name}"

    @cached_property
    def results(self) -> ProbabilityTestResults:
        rng = create_rng(self.seed, Stream.RESAMPLING, 0)
        return run_probability_tests(self.inputs, self.alpha, self.alpha_fraction, rng)

    @property
    def rejected_kinds(self) -> set[str]:
        return {kind for kind, p_value in self.results.p_values.items() if p_value <= self.alpha}

    @cached_property
    def factor(self) -> bayes_factor_error.FactorEstimate:
        return bayes_factor_error.estimate_log_factor(self.inputs)

    @cached_property
    def detectable_factor(self) -> float | None:
        level = self.alpha / self.results.corrections["factor"]
        return bayes_factor_error.compute_detectable_factor(self.inputs, level)

    @cached_property
    def corrected(self) -> "Contrast":
        """This contrast without its constant error, which also makes other tests reject."""
        if not self.rejected_kinds & {"factor", "prior"} or math.isinf(self.factor.log_factor):
            return self
        log_odds = (self.inputs.log_odds - self.factor.log_factor).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
        return replace(self, inputs=replace(self.inputs, log_odds=log_odds))

    @cached_property
    def other_error_kinds(self) -> set[str]:
        """After a rejection: the tests that show an error which no constant factor explains."""
        if not self.rejected_kinds:
            return set()
        kinds = self.corrected.rejected_kinds - {"factor", "prior"}
        if kinds == {"extreme"}:  # one outlier also changes the fitted slope
            return kinds
        has_wrong_slope = bayes_factor_error.estimate_slope(self.inputs)[1] <= _SLOPE_LEVEL
        return kinds | {"slope"} if has_wrong_slope else kinds


@dataclass(frozen=True)
class ModelAssessment(Assessment):
    """Its records have no ranks, so `names` is empty. Findings index `sorted_contrasts`."""

    @cached_property
    def contrasts(self) -> list[Contrast]:
        if self.used_count < 2:
            return []
        study, names = self.study, self.study.model_names
        count, alternative_name = (1, names[1]) if len(names) == 2 else (len(names), "the others")
        settings = study.alpha, get_alpha_fraction(study, self.stop_reason) / count, study.seed
        return [
            Contrast(names[index], alternative_name, self._create_test_input(index), *settings)
            for index in range(count)
        ]

    @property
    def tested_names(self) -> list[str]:
        return [contrast.name for contrast in self.contrasts]

    @cached_property
    def sorted_contrasts(self) -> list[Contrast]:
        """The contrasts by p-value, and then by size of error."""
        return sorted(self.contrasts, key=lambda c: (c.results.p_value, -abs(c.factor.log_factor)))

    @cached_property
    def findings(self) -> list[Finding]:
        return [
            Finding(contrast.name, FindingKind.QUANTITY, index, contrast.results.p_value)
            for index, contrast in enumerate(self.sorted_contrasts)
            if contrast.rejected_kinds
        ]

    @cached_property
    def inconclusive_reasons(self) -> list[str]:
        sentences = reasons.list_simulation_reasons(self, self.stop_reason)
        if self.used_count < MIN_USABLE_COUNT or self.findings:
            return sentences
        for contrast in self.contrasts:
            if (contrast.detectable_factor or math.inf) > MAX_DETECTABLE_FACTOR:
                sentences.append(
                    f"An error by a factor of {MAX_DETECTABLE_FACTOR} in the Bayes factor of "
                    f"{contrast.name} could be missed: too few simulations leave the true model in "
                    "doubt. Use smaller data sets, more even prior probabilities, or more "
                    "simulations."
                )
        if not self.data_features[1]:
            sentences.append(
                "There are no varying simulated data to test the probabilities against, so "
                "marginal likelihoods that ignore the data would look the same."
            )
        return sentences

    @cached_property
    def detectable_errors(self) -> dict[str, float | None] | None:
        """The constant error in any one Bayes factor that this study detects with 80% power."""
        factors = [contrast.detectable_factor or math.inf for contrast in self.contrasts]
        if not factors:
            return None
        return {"factor": max(factors) if math.isfinite(max(factors)) else None}

    def _create_test_input(self, model_index: int) -> ProbabilityTestInput:
        study, records, statuses = self.study, self.records, self.records["status"]
        log_weights = records["log_marginal"][self.used_mask].clip(_LOG_ZERO)
        log_weights = log_weights + np.log(study.prior_probabilities)
        other_weights = np.delete(log_weights, model_index, axis=1)
        log_odds = log_weights[:, model_index] - logsumexp(other_weights, axis=1)
        errors = records["log_marginal_error"][self.used_mask]
        other_errors = softmax(other_weights, axis=1) * np.delete(errors, model_index, axis=1)
        return ProbabilityTestInput(
            log_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS),
            records["truth"][self.used_mask, model_index] == 1,
            np.hypot(errors[:, model_index], np.linalg.norm(other_errors, axis=1)),
            None if study.accept else study.prior_probabilities[model_index],
            self.data_features[1],
            unusable_count=int((statuses != Status.OK).sum()),
            lost_count=int(np.isnan(records["truth"][:, model_index]).sum()),
        )
