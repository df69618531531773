"""The line that follows the pilot: what the study will cost, and what it can detect."""

import logging

from flatrank.core.config import Study
from flatrank.pipeline.invocation import Invocation
from flatrank.pipeline.plan import CostEstimate

_TIME_UNITS = ((2 * 86_400, 86_400, "days"), (2 * 3600, 3600, "h"), (120, 60, "min"), (1, 1, "s"))

_logger = logging.getLogger("flatrank")


def log_forecast(invocation: Invocation, study: Study, cost: CostEstimate, slot_count: int) -> None:
    """Log the forecast once in each invocation, whose plans are made in separate processes."""
    marker_path = invocation.path / "forecast-logged"
    remaining_count = study.simulations - cost.simulation_count
    if remaining_count > 0 and not marker_path.exists():
        marker_path.touch()
        _logger.info("%s", format_forecast(study, cost, remaining_count, slot_count))


def format_forecast(study: Study, cost: CostEstimate, remaining_count: int, slot_count: int) -> str:
    """`slot_count` jobs run at once. Time in a scheduler's queue is not included."""
    total_seconds = remaining_count * cost.simulation_seconds
    job_count = min(slot_count, remaining_count)
    text = (
        f"A simulation takes about {format_duration(cost.simulation_seconds)}, so the other "
        f"{remaining_count:,} will take about {format_duration(total_seconds / job_count)}"
        + (f" in {job_count:,} parallel jobs." if job_count > 1 else ".")
    )
    # The power of the quick check depends on how far its chains move, and that of a `models` study
    # on its probabilities. Neither is known yet.
    if study.protocol.is_quick or study.is_model_set or not cost.quantity_count:
        return text
    bias, width = compute_detectable_errors(study, cost.quantity_count)
    errors = [f"a bias of {bias:.2g} posterior sd"] if bias else []
    errors += [f"a width off by {float(f'{100 * width:.2g}'):g}%"] if width else []
    subject = f"{study.simulations:,} simulations"
    if not errors:
        return f"{text} With {subject}, even a large error could be missed."
    return f"{text} {subject} will detect {' or '.join(errors)} in any one quantity."


def compute_detectable_errors(
    study: Study, quantity_count: int
) -> tuple[float | None, float | None]:
    """Return the bias and the width error. They are upper bounds, as if every test will run."""
    from flatrank.analysis.verdict import INTERIM_ALPHA_FRACTION  # slow to import
    from flatrank.stats import power
    from flatrank.stats.multiple_testing import WEIGHTS

    level = study.alpha * (1 - INTERIM_ALPHA_FRACTION) / sum(WEIGHTS.values()) / quantity_count
    count, max_rank = study.simulations, study.protocol.draws
    return (
        power.compute_detectable_bias(count, level * WEIGHTS["shift"], max_rank),
        power.compute_detectable_width_error(count, level * WEIGHTS["spread"], max_rank),
    )


def format_duration(seconds: float) -> str:
    unit_seconds, unit = next(
        ((size, name) for minimum, size, name in _TIME_UNITS if seconds >= minimum), (1e-3, "ms")
    )
    return f"{float(f'{seconds / unit_seconds:.2g}'):g} {unit}"
