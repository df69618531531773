"""The exceptions of a derived simulator, and rejection sampling."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

MAX_ATTEMPT_COUNT = 1000

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class RejectionError(ValueError):
    """The program's density is zero at the drawn values, so Stan would reject them."""


class DensityError(ValueError):
    """The statements do not give each element exactly one normalised distribution."""


class FlatPriorError(DensityError):
    """At least one element of the parameter `name` has a flat (improper) prior."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name

    def __str__(self) -> str:
        return f"the parameter '{self.name}' has a flat prior, which cannot be drawn from"


def redraw_on_rejection(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Call `function` again after each RejectionError, at most MAX_ATTEMPT_COUNT times.

    This is exact only if `function` draws every parameter again.
    """

    @wraps(function)
    def call_until_accepted(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        for _ in range(MAX_ATTEMPT_COUNT):
            try:
                return function(*args, **kwargs)
            except RejectionError as error:
                last_error = error
        raise DensityError(
            f"the program rejects {MAX_ATTEMPT_COUNT} draws in a row: {last_error}"
        ) from last_error

    return call_until_accepted


def use_ieee_arithmetic(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let overflow and invalid operations give inf and NaN without a warning, as in Stan."""
    return np.errstate(all="ignore")(function)
