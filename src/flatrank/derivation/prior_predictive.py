"""The prior predictive check: finds draws of a derived simulator that no fit could test."""

import time
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from flatrank.core.variables import to_numeric_array
from flatrank.derivation.rows import Values
from flatrank.derivation.simulator import DerivedSimulator
from flatrank.stan.coercion import MAX_INTEGER
from flatrank.stan.program import StanProgram

MAX_DRAW_COUNT = 200
MAX_UNUSABLE_FRACTION = 0.05  # a study with more unusable simulations cannot pass
# A slow simulator stops at this CPU time, once it has the minimum number of draws.
_MIN_DRAW_COUNT, _MAX_SECONDS = 40, 2
_MAX_MAGNITUDE = 1e15  # relative to the data; beyond it, noise of their size is lost to rounding
_MIN_SATURATED_SIZE = 10  # fewer integers are often repeated by chance


@dataclass(frozen=True)
class PriorPredictiveResult:
    draw_count: int
    unusable_count: int  # draws with at least one fault
    fault_counts: Counter[str]  # the number of draws with each fault, by its description
    # For each integer outcome, the number of draws in which the parameters determine it.
    saturated_counts: Counter[str]


def run_prior_predictive_check(
    program: StanProgram, derived: DerivedSimulator, data: Values
) -> PriorPredictiveResult:
    """Draw from `derived`, which supports prior SBC. The study's seed plays no part."""
    module, rng = derived.load_module(), np.random.default_rng(0)
    max_magnitude = compute_max_magnitude(data)
    fault_counts, saturated_counts = Counter[str](), Counter[str]()
    draw_count = unusable_count = 0
    deadline = time.process_time() + _MAX_SECONDS
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        while draw_count < (MAX_DRAW_COUNT if time.process_time() < deadline else _MIN_DRAW_COUNT):
            draw_count += 1
            try:
                truth, outcomes = module.draw(rng, data)
            except Exception as error:
                faults = [f"the simulator fails with {type(error).__name__}: {error}"]
            else:
                faults = (
                    list_truth_faults(program, truth)
                    or _list_outcome_faults(program, outcomes, max_magnitude)
                    or _list_density_faults(derived, truth, {**data, **outcomes})
                )
                if not faults:
                    names = _list_saturated_outcomes(program, module, rng, truth, outcomes, data)
                    saturated_counts.update(names)
            fault_counts.update(faults)
            unusable_count += bool(faults)
    return PriorPredictiveResult(draw_count, unusable_count, fault_counts, saturated_counts)


def compute_max_magnitude(data: Values) -> float:
    """Return the largest usable magnitude of an outcome."""
    arrays = [array for array in map(to_numeric_array, data.values()) if array is not None]
    data_scale = max((np.abs(a[np.isfinite(a)]).max(initial=1) for a in arrays), default=1)
    return _MAX_MAGNITUDE * data_scale


def describe_magnitude_fault(name: str, value: object, max_magnitude: float) -> str | None:
    magnitude = np.abs(np.asarray(value, float)).max(initial=0)
    if not np.isfinite(magnitude):
        return f"'{name}' is not finite"
    if magnitude > max_magnitude:
        return f"'{name}' is over {max_magnitude:.0e} in magnitude"
    return None


def list_truth_faults(program: StanProgram, truth: Values) -> list[str]:
    """Describe each parameter that overflowed, or that rounded to a bound of 0 or 1."""
    faults = []
    for name, value in truth.items():
        declared, array = program.parameters[name].type, np.asarray(value)
        has_lower = declared.lower is not None or declared.name in ("simplex", "positive_ordered")
        if not np.isfinite(array).all():
            faults.append(f"the true '{name}' is not finite")
        elif (has_lower and (array == 0).any()) or (declared.upper and (array == 1).any()):
            faults.append(f"the true '{name}' rounds to its bound")
    return faults


def _list_outcome_faults(program: StanProgram, outcomes: Values, max_magnitude: float) -> list[str]:
    faults = []
    for name, value in outcomes.items():
        if program.data[name].base_type == "int":
            if not np.abs(np.asarray(value, float)).max(initial=0) <= MAX_INTEGER:
                faults.append(f"'{name}' overflows Stan's integers")
        elif fault := describe_magnitude_fault(name, value, max_magnitude):
            faults.append(fault)
    return faults


def _list_density_faults(derived: DerivedSimulator, truth: Values, data: Values) -> list[str]:
    """An exact draw has a finite log density. A rounded one may not, unless it is a point mass."""
    with suppress(Exception):  # the function is verified only for rows that can be joined
        if derived.score_rows and not np.isfinite(derived.score_rows(truth, data)):
            names = " or ".join(f"'{name}'" for name in derived.outcomes)
            return [f"{names} rounds to the boundary of its support"]
    return []


def _list_saturated_outcomes(
    program: StanProgram,
    module: ModuleType,
    rng: np.random.Generator,
    truth: Values,
    outcomes: Values,
    data: Values,
) -> list[str]:
    """Return the integer outcomes that a second draw from the same `truth` repeats exactly."""
    names = [
        name
        for name, value in outcomes.items()
        if program.data[name].base_type == "int" and np.size(value) >= _MIN_SATURATED_SIZE
    ]
    with suppress(Exception):  # a failed second draw is no repetition
        repeated = module.observe(rng, truth, data) if names else {}
        return [name for name in names if np.array_equal(outcomes[name], repeated[name])]
    return []
