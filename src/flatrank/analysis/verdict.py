"""The verdict on a study's records."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from flatrank.analysis import movement, quantities, reasons
from flatrank.analysis.findings import Finding, FindingKind, list_findings
from flatrank.analysis.selected_ranks import SelectedRanks
from flatrank.analysis.selection import MIN_USABLE_COUNT, StopReason
from flatrank.core.config import Study
from flatrank.core.types import JOINT_NAMES
from flatrank.core.variables import get_root_name
from flatrank.stats import power
from flatrank.stats.movement import get_power_factors
from flatrank.stats.multiple_testing import RankTestResults, run_tests
from flatrank.storage.checks import FinalChecks

# The fraction of alpha for interim analyses. It is split over every number of simulations at
# which one can happen, so their number needs no limit.
INTERIM_ALPHA_FRACTION = 0.1


def get_alpha_fraction(study: Study, stop_reason: StopReason) -> float:
    """Return the fraction of `study.alpha` that one analysis may spend."""
    is_interim = stop_reason in (StopReason.RUNNING, StopReason.STOPPED_EARLY)
    return INTERIM_ALPHA_FRACTION / study.simulations if is_interim else 1 - INTERIM_ALPHA_FRACTION


def get_scope(study: Study) -> str:
    """Return what the verdict of `study` is about."""
    if study.protocol.is_quick:
        return "model"
    return "sampler" if study.has_derived_simulator else "model_and_sampler"


@dataclass(frozen=True)
class Assessment(SelectedRanks):
    """The test results and the verdict. Arrays over quantities cover those that are tested."""

    stop_reason: StopReason
    checks: FinalChecks = field(default_factory=FinalChecks)

    @cached_property
    def test_results(self) -> RankTestResults | None:
        if not self.names:
            return None
        alpha_fraction = get_alpha_fraction(self.study, self.stop_reason)
        return run_tests(self.test_input, self.study.alpha, alpha_fraction)

    @property
    def tested_names(self) -> list[str]:
        """The names of what has a p-value."""
        return self.names

    @cached_property
    def severity_order(self) -> np.ndarray:
        """The indices of the tested quantities, by p-value and then by size of error."""
        if not self.test_results:
            return np.zeros(0, dtype=int)
        moments = self.test_results.moments
        error_size = np.abs(moments.mean) + np.abs(np.log(moments.sd))
        return np.lexsort((-error_size, self.test_results.p_value))

    @cached_property
    def findings(self) -> list[Finding]:
        if not self.test_results or not self.are_tests_valid:
            return []
        return list_findings(self, self.test_results, self.severity_order)

    @cached_property
    def flagged_names(self) -> list[str]:
        """The names of the findings, without variables that their flagged elements stand for."""
        return [
            finding.name
            for finding in self.findings
            if not (finding.kind is FindingKind.VARIABLE and finding.is_redundant)
        ]

    @cached_property
    def is_flagged(self) -> np.ndarray:
        indices = [f.index for f in self.findings if f.kind is FindingKind.QUANTITY]
        return np.isin(np.arange(len(self.names)), indices)

    @cached_property
    def is_uninformed(self) -> np.ndarray:
        """Marks the tested quantities that learn nothing from the data."""
        is_marginal = np.array([name not in JOINT_NAMES for name in self.names], bool)
        # The spread of a quick check's short chains is not the posterior's.
        if self.used_count < MIN_USABLE_COUNT or self.study.protocol.is_quick:
            return np.zeros_like(is_marginal)
        columns = map(self.get_column, ("truth", "mean", "sd", "ess"))
        return quantities.find_uninformed_quantities(*columns) & is_marginal

    @cached_property
    def inconclusive_reasons(self) -> list[str]:
        """The reasons that make the verdict `inconclusive` when no test rejects."""
        return [
            *filter(None, [self._repeated_truth_reason]),
            *reasons.list_simulation_reasons(self, self.stop_reason),
            *reasons.list_quantity_reasons(self, self.is_uninformed),
            *filter(None, [movement.describe_slow_quantities(self.autocorrelations)]),
            *filter(None, [reasons.describe_unused_data(self.unused_data_names)]),
            *filter(None, [reasons.describe_prior_differences(self.checks.prior_differences)]),
        ]

    @cached_property
    def autocorrelations(self) -> dict[str, float]:
        """In a quick study, the autocorrelation of each quantity's chains, highest first."""
        is_measured = self.study.protocol.is_quick and self.used_count >= MIN_USABLE_COUNT
        return movement.compute_autocorrelations(self) if is_measured else {}

    @cached_property
    def unused_data_names(self) -> list[str]:
        """The simulated elements that the model never reads, apart from `study.unused_data`."""
        exempt_names = {name.replace(" ", "") for name in self.study.unused_data}
        names = self.checks.data_probe.unused_names if self.checks.data_probe else ()
        return [name for name in names if exempt_names.isdisjoint((name, get_root_name(name)))]

    @property
    def verdict(self) -> str:
        return "fail" if self.findings else "inconclusive" if self.inconclusive_reasons else "pass"

    @cached_property
    def detectable_errors(self) -> dict[str, float | None] | None:
        """The bias and width error of one quantity that this study detects with 80% power."""
        if not self.test_results:
            return None
        shift_level, spread_level = (
            self.study.alpha / self.test_results.corrections[kind] for kind in ("shift", "spread")
        )
        count, max_rank = self.used_count, self.max_rank
        bias_count = width_count = count
        if self.autocorrelations:
            # A test's z score grows with the square root of the count, so the slowest quantity
            # has the power of this many simulations with independent draws.
            factors = get_power_factors(max(self.autocorrelations.values()), max_rank + 1)
            bias_count, width_count = (max(round(count / factor**2), 2) for factor in factors)
        return {
            "bias": power.compute_detectable_bias(bias_count, shift_level, max_rank),
            "width": power.compute_detectable_width_error(width_count, spread_level, max_rank),
        }

    @property
    def are_tests_valid(self) -> bool:
        return not self._repeated_truth_reason

    @cached_property
    def _repeated_truth_reason(self) -> str | None:
        return reasons.describe_repeated_truths(self)
