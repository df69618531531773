"""Draws a scalar from a user-written log density, after verifying that its total mass is 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from flatrank.derivation.runtime.distribution import Distribution, Shape
from flatrank.derivation.runtime.exceptions import (
    MAX_ATTEMPT_COUNT,
    DensityError,
    RejectionError,
)
from flatrank.derivation.runtime.symbolic import LogMixture, SymbolicValue

MASS_TOLERANCE = 1e-7
MAX_ENUMERATED_VALUE_COUNT = 2000


@dataclass(frozen=True)
class CustomDistribution:
    """The distribution of one scalar whose log density is `log_density(value)`.

    The density must be a finite mixture of built-in distributions and point masses, or else
    `is_discrete` with all of its mass on a few integers from `lower` to `upper`.
    """

    log_density: Callable[[Any], Any]
    is_discrete: bool = False
    allows_atoms: bool = True
    lower: int = 0
    upper: float = math.inf

    def draw(self, rng: np.random.Generator, shape: Shape = ()) -> Any:
        symbol = SymbolicValue()
        try:
            mixture = self.log_density(symbol)
        except TypeError:
            mixture = None
        if isinstance(mixture, LogMixture):
            return self._draw_from_mixture(rng, mixture, sorted(symbol.atoms))
        if self.is_discrete:
            return self._draw_by_enumeration(rng)
        raise DensityError("the density is not a finite mixture of built-in distributions")

    def _draw_from_mixture(
        self, rng: np.random.Generator, mixture: LogMixture, atoms: list[Any]
    ) -> Any:
        if atoms and not self.allows_atoms:
            raise DensityError("the prior of a parameter has a point mass")
        if self.is_discrete:
            atoms = [int(atom) for atom in atoms if atom == int(atom)]
        log_masses = [self.log_density(atom) for atom in atoms]
        components = []
        for log_weight, component in mixture.components:
            if component.family.is_discrete != self.is_discrete:
                raise DensityError(f"integer data have the continuous {component.family.name}")
            log_mass, remainder = _exclude_atoms(component, atoms)
            log_masses.append(log_weight + log_mass if log_mass > -math.inf else log_mass)
            components.append(remainder)
        index = _draw_index(rng, np.exp(log_masses))
        if index < len(atoms):
            return atoms[index]
        for _ in range(MAX_ATTEMPT_COUNT):
            value = components[index - len(atoms)].draw(rng)
            if not self.is_discrete or value not in atoms:
                return value
        raise DensityError("a mixture component has almost all of its mass on the point masses")

    def _draw_by_enumeration(self, rng: np.random.Generator) -> int:
        masses: list[float] = []
        total_mass = 0.0
        stop = int(min(self.upper + 1, self.lower + MAX_ENUMERATED_VALUE_COUNT))
        for value in range(self.lower, stop):
            try:
                masses.append(np.exp(self.log_density(value)))
            except (IndexError, RejectionError):
                masses.append(0.0)
            total_mass += masses[-1]
            if not total_mass < 1 - 1e-12:
                break
        return self.lower + _draw_index(rng, np.array(masses))


def _exclude_atoms(component: Distribution, atoms: list[Any]) -> tuple[Any, Distribution]:
    """Return the log mass of `component` outside `atoms`, and a proposal for that part."""
    if not atoms or not component.family.is_discrete:
        return 0.0, component
    family = component.family
    atom_mass = sum(np.exp(component.log_density(atom)) for atom in atoms)
    if (
        atom_mass > 0.9
        and atoms == [family.support[0]]
        and family.to_scipy
        and not component.bounds
    ):
        return component.log_ccdf(atoms[0]), component.truncate(lower=atoms[0] + 1)
    return np.log1p(-atom_mass), component


def _draw_index(rng: np.random.Generator, masses: np.ndarray) -> int:
    cumulative = masses.cumsum()
    if not abs(cumulative[-1] - 1) <= MASS_TOLERANCE:
        raise DensityError(f"the density has total mass {cumulative[-1]:.8g}, not 1")
    return int(cumulative.searchsorted(rng.random() * cumulative[-1], side="right"))
