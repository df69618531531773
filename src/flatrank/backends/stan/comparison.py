"""Compares two engines' evaluations of one program, to detect a bug in either."""

import numpy as np

from flatrank.backends.stan.engine import StanEngine
from flatrank.core.types import FitError, Values

_POINT_SETTINGS = {"method": "nuts", "iter_warmup": 100, "iter_sampling": 30, "thin": 10}
_RELATIVE_TOLERANCE = 1e-6


def find_engine_difference(engine: StanEngine, reference: StanEngine, data: Values) -> str | None:
    """Name what differs at a few posterior draws given `data`, or return None if nothing does."""
    try:
        for each in engine, reference:
            each.bind_data(data)
        if engine.program.parameters:
            return _compare_at_draws(engine, reference)
        if engine.program.rewritten_source:
            values = np.array(
                [[each.compute_constant_log_density()] for each in (engine, reference)]
            )
            return None if _is_close(*values) else "the log density"
        # Both engines use Stan's random number generator, so a seed gives equal outputs.
        outputs, expected = (each.evaluate_point({}, seed=1) for each in (engine, reference))
        names = [name for name in expected if not name.endswith("__")]
        return next((f"'{n}'" for n in names if not _is_close(outputs.get(n), expected[n])), None)
    except FitError as error:
        return f"the support ({error})"


def _compare_at_draws(engine: StanEngine, reference: StanEngine) -> str | None:
    columns = reference.run_method(_POINT_SETTINGS, None, seed=1).columns
    log_densities = []
    for draw_index in range(columns["lp__"].shape[1]):
        point = reference.extract_parameters(columns, (0, draw_index))
        outputs, expected = (each.evaluate_point(point, seed=1) for each in (engine, reference))
        reseeded = reference.evaluate_point(point, seed=2)
        for name, value in expected.items():
            is_random = not np.array_equal(value, reseeded[name], equal_nan=True)
            if not (name.endswith("__") or is_random or _is_close(outputs.get(name), value)):
                return f"'{name}'"
        if not _is_close(engine.compute_gradient(point), reference.compute_gradient(point)):
            return "the gradient"
        log_densities.append([outputs["lp__"], expected["lp__"]])
    values: np.ndarray = np.array(log_densities)
    if not engine.program.rewritten_source:  # the engines may drop different constants
        values = np.diff(values, axis=0)
    return None if _is_close(*values.T) else "the log density"


def _is_close(actual: np.ndarray | None, expected: np.ndarray) -> bool:
    if actual is None or actual.shape != expected.shape:
        return False
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    return np.allclose(actual, expected, 0, _RELATIVE_TOLERANCE * scale, equal_nan=True)
