"""Operands with which a user's log density evaluates to a weighted sum of known distributions."""

from numbers import Real
from typing import Any


class SymbolicValue:
    """A variate that differs from every number that it is compared with.

    The numbers are recorded in `atoms`. Any operation but `==` and `!=` raises TypeError.
    """

    __array_ufunc__ = None

    def __init__(self) -> None:
        self.atoms: set[Any] = set()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Real):
            raise TypeError("the variate is compared with a value that is not a number")
        self.atoms.add(other)
        return False

    def __bool__(self) -> bool:
        return self != 0


class LogMixture:
    """The logarithm of a weighted sum of densities: pairs of log weight and distribution."""

    __array_ufunc__ = None

    def __init__(self, components: list[tuple[Any, Any]]) -> None:
        self.components = components

    def __add__(self, term: Any) -> "LogMixture":
        if not isinstance(term, Real):
            return NotImplemented
        return LogMixture([(weight + term, component) for weight, component in self.components])

    __radd__ = __add__

    def __sub__(self, term: Any) -> "LogMixture":
        return self + -term
