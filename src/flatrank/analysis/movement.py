"""How well the chains of a quick study moved, which bounds its power."""

import numpy as np

from flatrank.analysis.selected_ranks import SelectedRanks
from flatrank.core.errors import format_truncated_list
from flatrank.stats.movement import estimate_autocorrelation

MAX_AUTOCORRELATION = 0.85


def compute_autocorrelations(selected: SelectedRanks) -> dict[str, float]:
    """Return the autocorrelation of each quantity that varies in any chain, highest first."""
    movement = selected.records["ess"][selected.used_mask]
    is_stuck = (movement == 0).any(axis=1)
    if is_stuck.all():
        return dict.fromkeys(selected.get_record_names(~selected.constant_mask), 1.0)
    # A quantity that is constant in a chain which does move, as a discrete one can be, is NaN.
    means = np.ma.masked_invalid(movement[~is_stuck]).mean(axis=0).filled(np.nan)
    state_count = selected.study.protocol.draws + 1
    autocorrelations = estimate_autocorrelation(means * (1 - is_stuck.mean()), state_count)
    order = np.argsort(-autocorrelations)[: np.isfinite(means).sum()]
    return {selected.records.names[i]: float(autocorrelations[i]) for i in order.tolist()}


def describe_slow_quantities(autocorrelations: dict[str, float]) -> str | None:
    names = [name for name, value in autocorrelations.items() if value > MAX_AUTOCORRELATION]
    if not names:
        return None
    return (
        f"The chains moved too little to test {format_truncated_list(names)} (autocorrelation up "
        f"to {autocorrelations[names[0]]:.2f}; a pass allows {MAX_AUTOCORRELATION}). "
        "Reparameterise the model, or run the full study."
    )
