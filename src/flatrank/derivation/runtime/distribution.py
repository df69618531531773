"""A family of distributions, and a distribution with its arguments, bounds and transforms."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flatrank.derivation.runtime.exceptions import DensityError, RejectionError
from flatrank.derivation.runtime.symbolic import LogMixture, SymbolicValue

Shape = tuple[int, ...]
CONSTRAINT_TOLERANCE = 1e-8  # Stan's own, for simplexes and symmetry

# For each domain of an argument: its number of core dimensions, and its membership test.
_DOMAINS: dict[str, tuple[int, Callable[[Any], Any]]] = {
    "finite": (0, lambda x: abs(x) < math.inf),
    "positive": (0, lambda x: (x > 0) & (x < math.inf)),
    "nonnegative": (0, lambda x: (x >= 0) & (x < math.inf)),
    "probability": (0, lambda x: (x >= 0) & (x <= 1)),
    "finite_vector": (1, np.isfinite),
    "positive_vector": (1, lambda x: (x > 0) & (x < math.inf)),
    "simplex": (1, lambda x: (x >= 0).all(-1) & (abs(x.sum(-1) - 1) <= CONSTRAINT_TOLERANCE)),
    "finite_matrix": (2, np.isfinite),
}


def is_all_true(mask: Any) -> bool:
    """`np.all`, without its overhead for a scalar."""
    return bool(mask.all() if type(mask) is np.ndarray else mask)


@dataclass(frozen=True)
class Family:
    """One of Stan's distributions. Calling it with Stan's arguments gives a Distribution."""

    name: str
    domains: tuple[str, ...]
    sample: Callable[..., Any]  # (rng, shape, *arguments)
    to_scipy: Callable[..., tuple[Any, ...]] | None = None  # scipy.stats name, then its arguments
    compute_log_density: Callable[..., Any] | None = None  # (value, *arguments); else to_scipy
    support: tuple[float, float] = (-math.inf, math.inf)  # contains the support for any arguments
    is_discrete: bool = False
    centre_index: int | None = None  # the argument that the density is symmetric about
    event_dimension_count: int = 0
    constrained_type: str | None = None  # the Stan type that is the support, such as "simplex"
    convert_arguments: Callable[..., tuple[Any, ...]] | None = None

    def __call__(self, *arguments: Any) -> "Distribution":
        if self.convert_arguments:
            arguments = self.convert_arguments(*arguments)
        return Distribution(self, arguments)

    def create_alias(self, name: str, convert: Callable[..., tuple[Any, ...]]) -> "Family":
        return replace(self, name=name, convert_arguments=convert, centre_index=None)


class Distribution:
    """A vectorised distribution: each argument is one value, or has a value for each element."""

    def __init__(
        self,
        family: Family,
        arguments: tuple[Any, ...],
        bounds: tuple[Any, Any] | None = None,
        transforms: tuple[tuple[Any, ...], ...] = (),
    ) -> None:
        self.family, self.arguments = family, arguments
        self.bounds, self.transforms = bounds, transforms

    def truncate(self, lower: Any = -math.inf, upper: Any = math.inf) -> "Distribution":
        """Return the distribution conditional on `lower <= value <= upper`."""
        if self.bounds:
            lower, upper = np.maximum(lower, self.bounds[0]), np.minimum(upper, self.bounds[1])
        return Distribution(self.family, self.arguments, (lower, upper), self.transforms)

    def transform(self, function: Callable[..., Any], *operands: Any) -> "Distribution":
        """Return a distribution whose draws are `function(value, *operands)`."""
        transforms = (*self.transforms, (function, *operands))
        return Distribution(self.family, self.arguments, self.bounds, transforms)

    def draw(self, rng: np.random.Generator, shape: Shape = ()) -> Any:
        """Draw an array of `shape`, which includes the dimensions of a multivariate value."""
        self._check_shapes(shape)
        if 0 in shape:
            return np.zeros(shape, int if self.family.is_discrete else float)
        self._check_arguments()
        value = self.family.sample(rng, shape or None, *self.arguments)
        if self.bounds:
            is_inside = (value >= self.bounds[0]) & (value <= self.bounds[1])
            if not is_all_true(is_inside):
                value = np.where(is_inside, value, self._invert_truncated_cdf(rng, shape))
        for function, *operands in self.transforms:
            value = function(value, *operands)
        return np.asarray(value, int if self.family.is_discrete else float)[()]

    def log_density(self, value: Any) -> Any:
        """Return Stan's `_lpdf` or `_lpmf`, summed over the elements, before any transform."""
        self._check_arguments()
        if isinstance(value, SymbolicValue):
            self._check_shapes(())
            return LogMixture([(0.0, self)])
        if self.family.compute_log_density:
            terms = self.family.compute_log_density(value, *self.arguments)
        else:
            terms = self._call_scipy("logpmf" if self.family.is_discrete else "logpdf", value)
        if self.bounds:
            lower, upper = self.bounds
            below = lower - self.family.is_discrete
            mass = self._call_scipy("sf", below) - self._call_scipy("sf", upper)
            terms = np.where((value >= lower) & (value <= upper), terms - np.log(mass), -math.inf)
        return terms.sum()

    def log_cdf(self, value: Any) -> Any:
        """Return Stan's `_lcdf`, summed over the elements."""
        self._check_arguments()
        return np.sum(self._call_scipy("logcdf", value))

    def log_ccdf(self, value: Any) -> Any:
        """Return Stan's `_lccdf`, summed over the elements."""
        self._check_arguments()
        return np.sum(self._call_scipy("logsf", value))

    def get_defined_mask(self, shape: Shape) -> np.ndarray:
        """Return which of the values in `shape` have no NaN among their arguments."""
        self._check_shapes(shape)
        mask = np.ones(shape[: len(shape) - self.family.event_dimension_count], bool)
        for operand, core_count in self._list_operands():
            mask &= ~np.isnan(operand).any(axis=tuple(range(-core_count, 0)))
        return mask

    def select_elements(self, mask: np.ndarray) -> "Distribution":
        def select_operand(operand: Any, core_count: int = 0) -> Any:
            return operand[mask] if np.ndim(operand) > core_count else operand

        core_counts = [_DOMAINS[domain][0] for domain in self.family.domains]
        return Distribution(
            self.family,
            tuple(map(select_operand, self.arguments, core_counts)),
            self.bounds and (select_operand(self.bounds[0]), select_operand(self.bounds[1])),
            tuple(
                (function, *map(select_operand, operands))
                for function, *operands in self.transforms
            ),
        )

    def _list_operands(self) -> list[tuple[Any, int]]:
        domains = self.family.domains
        operands = [(x, _DOMAINS[name][0]) for x, name in zip(self.arguments, domains, strict=True)]
        operands += [(bound, 0) for bound in self.bounds or ()]
        event_count = self.family.event_dimension_count
        return operands + [(x, event_count) for _, *others in self.transforms for x in others]

    def _check_shapes(self, shape: Shape) -> None:
        batch_shape = shape[: len(shape) - self.family.event_dimension_count]
        for operand, core_count in self._list_operands():
            operand_shape = getattr(operand, "shape", ())
            if len(operand_shape) > core_count and (
                operand_shape[: len(operand_shape) - core_count] != batch_shape
            ):
                raise DensityError(
                    f"an argument of {self.family.name} has shape {operand_shape}, "
                    f"but the variate has shape {shape}"
                )

    def _check_arguments(self) -> None:
        for argument, domain in zip(self.arguments, self.family.domains, strict=True):
            if not is_all_true(_DOMAINS[domain][1](argument)):
                raise RejectionError(
                    f"an argument of {self.family.name} is outside its domain, '{domain}'"
                )

    def _call_scipy(self, method: str, value: Any) -> Any:
        from scipy import stats  # slow to import, and most simulators never need it

        if self.family.to_scipy is None:
            raise DensityError(f"the distribution function of {self.family.name} is not supported")
        name, *arguments = self.family.to_scipy(*self.arguments)
        return getattr(getattr(stats, name), method)(value, *arguments)

    def _invert_truncated_cdf(self, rng: np.random.Generator, shape: Shape) -> Any:
        assert self.bounds
        lower, upper = self.bounds
        index = self.family.centre_index
        if index is not None and is_all_true((lower == self.arguments[index]) & (upper == np.inf)):
            return lower + abs(self.family.sample(rng, shape or None, *self.arguments) - lower)
        if self.family.name in ("normal", "normal_id_glm"):
            from scipy import stats

            mean, scale = self.arguments  # truncnorm is exact where the tail probability underflows
            limits = (lower - mean) / scale, (upper - mean) / scale
            return np.clip(
                mean + scale * stats.truncnorm.ppf(rng.random(shape), *limits), lower, upper
            )
        edges = (lower - self.family.is_discrete, upper)
        cdf_lower, cdf_upper = (self._call_scipy("cdf", edge) for edge in edges)
        sf_lower, sf_upper = (self._call_scipy("sf", edge) for edge in edges)
        is_upper_tail = cdf_lower > 0.5  # where the survival function is the more precise
        if not is_all_true(np.where(is_upper_tail, sf_lower > sf_upper, cdf_upper > cdf_lower)):
            raise DensityError(f"{self.family.name} has no probability between its bounds")
        fraction = rng.random(shape)
        cdf = cdf_lower + fraction * (cdf_upper - cdf_lower)
        sf = sf_lower - fraction * (sf_lower - sf_upper)
        value = self._call_scipy("ppf", cdf)
        if np.any(is_upper_tail):
            if self.family.is_discrete:
                tail_value = self._invert_discrete_sf(np.where(is_upper_tail, sf, 1))
            else:
                tail_value = self._call_scipy("isf", sf)
            value = np.where(is_upper_tail, tail_value, value)
        return np.clip(value, lower, upper)

    def _invert_discrete_sf(self, sf: np.ndarray) -> np.ndarray:
        """Bisect for the least value whose survival function is at most `sf`.

        scipy's `isf` computes `1 - sf`, which rounds to 1 far in the tail.
        """
        low, high = np.full(sf.shape, -1.0), np.ones(sf.shape)
        while np.any(is_too_low := self._call_scipy("sf", high) > sf):
            high = np.where(is_too_low, 2 * high, high)
        for _ in range(int(high.max()).bit_length()):
            middle = np.ceil((low + high) / 2)
            is_too_low = self._call_scipy("sf", middle) > sf
            low, high = np.where(is_too_low, middle, low), np.where(is_too_low, high, middle)
        return high
