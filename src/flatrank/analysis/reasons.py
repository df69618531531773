"""The reasons for which a study cannot pass even if no test rejects."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from flatrank.analysis import quantities
from flatrank.analysis.selected_ranks import SelectedRanks
from flatrank.analysis.selection import (
    MAX_UNUSABLE_FRACTION,
    MIN_USABLE_COUNT,
    StopReason,
    get_exclusion_mask,
)
from flatrank.core.errors import format_truncated_list
from flatrank.core.types import JOINT_NAMES

_MAX_REPEATED_FRACTION = 0.1
_MAX_PLAUSIBLE_TRUTH = 1e30


def describe_repeated_truths(selected: SelectedRanks) -> str | None:
    """Return a sentence if simulations share their true values, which invalidates every test."""
    if not selected.names or selected.study.observed:  # posterior SBC reuses one fit's draws
        return None
    first_rows = quantities.find_repeated_truths(*map(selected.get_column, ("truth", "has_ties")))
    is_repeated = first_rows != np.arange(len(first_rows))
    if is_repeated.mean() <= _MAX_REPEATED_FRACTION:
        return None
    row, indices = is_repeated.argmax(), selected.records["simulation"][selected.used_mask]
    return (
        f"{is_repeated.mean():.0%} of the simulations repeat the true values of an earlier one "
        f"(simulation {indices[row]} those of {indices[first_rows[row]]}), so no test is valid. "
        "The simulator must draw all of its random numbers from its `rng` argument."
    )


def list_simulation_reasons(selected: SelectedRanks, stop_reason: StopReason) -> list[str]:
    """Return the reasons that concern the number of usable simulations."""
    used_count, target_count = selected.used_count, selected.study.simulations
    is_excluded = get_exclusion_mask(selected.study, selected.records["status"])
    reasons = []
    if is_excluded.sum() > MAX_UNUSABLE_FRACTION * len(is_excluded):
        reasons.append(_describe_exclusions(selected, is_excluded))
    if stop_reason is StopReason.RUNNING:
        reasons.append(f"The study is unfinished: {used_count:,} of {target_count:,} simulations.")
    elif used_count < target_count and stop_reason is not StopReason.STOPPED_EARLY:
        reasons.append(f"Only {used_count:,} of the {target_count:,} simulations are usable.")
    elif used_count < MIN_USABLE_COUNT:
        reasons.append(f"A pass needs {MIN_USABLE_COUNT} simulations, and there are {used_count}.")
    return reasons


def list_quantity_reasons(selected: SelectedRanks, is_uninformed: np.ndarray) -> list[str]:
    """Return the reasons that concern what could be tested."""
    records, reasons = selected.records, []
    if nan_names := selected.get_record_names(selected.nan_counts > 0):
        reasons.append(
            f"{format_truncated_list(nan_names)} cannot be tested: the truth or a draw is NaN in "
            f"up to {selected.nan_counts.max():,} simulations."
        )
    if records.untested_names:
        reasons.append(
            f"{format_truncated_list(records.untested_names)} cannot be tested, since truth and "
            "posterior do not both have them. Give each parameter one name on both sides, or "
            "list the variables to rank under `quantities`."
        )
    if selected.used_count < 2:
        return reasons
    masks = selected.used_mask, selected.deterministic_mask, selected.constant_mask
    if leaked_names := quantities.find_leaked_variables(records, *masks):
        reasons.append(
            f"{format_truncated_list(leaked_names)} cannot be tested: the sampler gets the true "
            "value as data, and returns it in every draw. Remove it from the data, or leave it "
            "out with `quantities`."
        )
    if not selected.names and not nan_names:
        reasons.append("Every draw equals the truth, so there is no posterior to test.")
    is_marginal = np.array([name not in JOINT_NAMES for name in selected.names], bool)
    if is_marginal.any() and is_uninformed[is_marginal].all() and not selected.data_features[1]:
        reasons.append(
            "No quantity learns from the data, and there are no simulated data to test the ranks "
            "against, so a sampler that returns the prior would look the same."
        )
    return reasons


def describe_prior_differences(names: Sequence[str] | None) -> str | None:
    if not names:
        return None
    return (
        f"The program's prior differs from the simulator's for {format_truncated_list(names)}. "
        "Compare the two, and check that the program's is not missing. If the simulator refuses "
        "some data sets on purpose, move that rule to `accept`."
    )


def describe_unused_data(names: list[str]) -> str | None:
    if not names:
        return None
    return (
        f"The model never reads the simulated {format_truncated_list(names)}: other values there "
        "give the same gradient. Check its loop bounds and indices. If this is intended, list "
        "those data under `unused_data`."
    )


def describe_extreme_truths(selected: SelectedRanks, row_mask: np.ndarray) -> str | None:
    """Return a sentence if a true value overflows in the simulations of `row_mask`."""
    is_extreme = np.abs(selected.records["truth"][row_mask]) > _MAX_PLAUSIBLE_TRUTH
    counts = is_extreme.sum(axis=0) * [name not in JOINT_NAMES for name in selected.records.names]
    if not counts.any():
        return None
    return (
        f"The true {selected.records.names[counts.argmax()]} is infinite or over "
        f"{_MAX_PLAUSIBLE_TRUTH:.0e} in magnitude in {counts.max():,} of the {row_mask.sum():,}"
    )


def _describe_exclusions(selected: SelectedRanks, is_excluded: np.ndarray) -> str:
    records = selected.records
    status, status_count = Counter(records["status"][is_excluded]).most_common(1)[0]
    has_status = is_excluded & (records["status"] == status)
    limiting_name = Counter(records["limiting"][has_status]).most_common(1)[0][0]
    row = has_status.argmax()
    extreme_truths = describe_extreme_truths(selected, is_excluded)
    return (
        f"{is_excluded.sum():,} of {len(is_excluded):,} simulations are unusable "
        f"({is_excluded.mean():.0%}; a pass allows {MAX_UNUSABLE_FRACTION:.0%}). "
        + (f"{extreme_truths}: the prior is too wide to compute with. " if extreme_truths else "")
        + f"The commonest {'status' if extreme_truths else 'cause'} is {status} ({status_count:,})"
        + (f", mostly in {limiting_name}" if limiting_name else "")
        + f". Simulation {records['simulation'][row]}: {records['reason'][row]}"
    )
