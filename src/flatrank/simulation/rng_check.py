"""Detects user functions whose random numbers do not come from their `rng` argument."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import numpy as np

from flatrank.core.errors import InputError
from flatrank.core.processes import call_in_child_process
from flatrank.core.random_streams import seed_global_generators
from flatrank.core.types import FitError

_MIN_DISCRETE_SIZE = 64


def check_rng_dependence(
    generate: Callable[[np.random.Generator], Iterable[np.ndarray]],
    first_output: Iterable[np.ndarray],
    role: str,
) -> None:
    """Raise `InputError` if `generate` returns the same random values for different generators.

    It runs up to three more times, so call this only if it left its generator's state unchanged.
    `first_output` is what that call returned.
    """

    def generate_values(seed: int) -> np.ndarray:
        seed_global_generators(rng := np.random.default_rng(seed))
        return _concatenate_arrays(generate(rng))

    values = _concatenate_arrays(first_output)
    # A few discrete values can repeat by chance.
    is_continuous = (values != values.round(3))[np.isfinite(values)].any()
    if not is_continuous and (len(values) < _MIN_DISCRETE_SIZE or role == "simulator"):
        return
    with suppress(FitError):
        cause = "as with a constant seed"
        if not np.array_equal(values, generate_values(1), equal_nan=True):
            import psutil

            if psutil.Process().num_threads() > 1:
                return  # a fork of a process with threads can deadlock
            # Each job starts from the same state of a module's generator, as these children do.
            outputs = [call_in_child_process(partial(generate_values, seed)) for seed in (2, 3)]
            if not np.array_equal(outputs[0], outputs[1], equal_nan=True):
                return
            cause = "in each process, as with a generator that its module creates"
        raise InputError(
            f"The {role} ignores its `rng` argument: it returns the same values for different "
            f"generators, {cause}. Draw from `rng`, or seed your library with "
            "`int(rng.integers(2**31))`."
        )


def _concatenate_arrays(arrays: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0), *(np.real(array).ravel() for array in arrays)])
