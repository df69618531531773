"""The No-U-Turn transition with multinomial sampling (Betancourt 2017), for the quick check.

nutpie derives its metric from the initial position. That is the truth in the quick check, whose
transitions must not depend on it, so the check cannot use the library's sampler.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

LogDensity = Callable[[np.ndarray], tuple[float, np.ndarray]]

_MAX_ENERGY_ERROR = 1000
_MAX_STEP_SIZE_TRIAL_COUNT = 100


class _Point(NamedTuple):
    position: np.ndarray
    momentum: np.ndarray
    velocity: np.ndarray
    gradient: np.ndarray
    energy: float


class _Tree(NamedTuple):
    """A trajectory, from `first` to `last` in the direction of integration."""

    first: _Point
    last: _Point
    proposal: _Point
    momentum_sum: np.ndarray
    log_weight: float

    def has_turned(self) -> bool:
        ends = self.first, self.last
        return not all(end.velocity @ self.momentum_sum > 0 for end in ends)


@dataclass
class TransitionStatistics:
    step_count: int = 0
    acceptance_sum: float = 0


class NutsKernel:
    """`inverse_metric` is a vector for a diagonal metric, and a matrix for a dense one."""

    def __init__(
        self,
        log_density: LogDensity,
        inverse_metric: np.ndarray,
        max_treedepth: int,
        rng: np.random.Generator,
    ) -> None:
        self._log_density, self._max_treedepth, self._rng = log_density, max_treedepth, rng
        self.inverse_metric = inverse_metric
        self._multiply: Callable[[np.ndarray, np.ndarray], np.ndarray]
        if inverse_metric.ndim == 1:
            self._multiply, self._momentum_scale = np.multiply, inverse_metric**-0.5
        else:
            self._multiply = np.matmul
            self._momentum_scale = np.linalg.inv(np.linalg.cholesky(inverse_metric)).T

    def apply_transition(
        self, position: np.ndarray, step_size: float
    ) -> tuple[np.ndarray, TransitionStatistics]:
        start, statistics = self._draw_momentum(position), TransitionStatistics()
        tree = _Tree(start, start, start, start.momentum, 0)
        for depth in range(self._max_treedepth):
            if self._rng.random() < 0.5:
                tree, step_size = tree._replace(first=tree.last, last=tree.first), -step_size
            extension = self._build_tree(tree.last, step_size, depth, start.energy, statistics)
            if extension is None:
                break
            tree = self._join_trees(tree, extension, favours_extension=True)
            if tree.has_turned():
                break
        return tree.proposal.position, statistics

    def find_step_size(self, position: np.ndarray) -> float:
        """Return a step size near which one step's acceptance probability crosses 1/2."""
        start, step_size = self._draw_momentum(position), 1.0

        def is_acceptable(size: float) -> bool:
            return self._apply_leapfrog(start, size).energy - start.energy < math.log(2)

        is_growing = is_acceptable(step_size)
        for _ in range(_MAX_STEP_SIZE_TRIAL_COUNT):
            step_size *= 2 if is_growing else 0.5
            if is_acceptable(step_size) != is_growing:
                break
        return step_size

    def _draw_momentum(self, position: np.ndarray) -> _Point:
        momentum = self._multiply(self._momentum_scale, self._rng.normal(size=len(position)))
        return self._create_point(position, momentum, *self._log_density(position))

    def _create_point(
        self, position: np.ndarray, momentum: np.ndarray, log_density: float, gradient: np.ndarray
    ) -> _Point:
        velocity = self._multiply(self.inverse_metric, momentum)
        return _Point(position, momentum, velocity, gradient, momentum @ velocity / 2 - log_density)

    def _apply_leapfrog(self, point: _Point, step_size: float) -> _Point:
        momentum = point.momentum + step_size / 2 * point.gradient
        position = point.position + step_size * self._multiply(self.inverse_metric, momentum)
        log_density, gradient = self._log_density(position)
        momentum += step_size / 2 * gradient
        return self._create_point(position, momentum, log_density, gradient)

    def _build_tree(
        self,
        origin: _Point,
        step_size: float,
        depth: int,
        initial_energy: float,
        statistics: TransitionStatistics,
    ) -> _Tree | None:
        """Return the 2^depth points after `origin`, or None if they diverge or turn."""
        if not depth:
            point = self._apply_leapfrog(origin, step_size)
            log_weight = initial_energy - point.energy
            statistics.step_count += 1
            if not -_MAX_ENERGY_ERROR < log_weight < math.inf:
                return None
            statistics.acceptance_sum += math.exp(min(log_weight, 0))
            return _Tree(point, point, point, point.momentum, log_weight)
        arguments = step_size, depth - 1, initial_energy, statistics
        if not (first_half := self._build_tree(origin, *arguments)):
            return None
        if not (second_half := self._build_tree(first_half.last, *arguments)):
            return None
        tree = self._join_trees(first_half, second_half, favours_extension=False)
        return None if tree.has_turned() else tree

    def _join_trees(self, tree: _Tree, extension: _Tree, favours_extension: bool) -> _Tree:
        log_weight = np.logaddexp(tree.log_weight, extension.log_weight)
        log_ratio = extension.log_weight - (tree.log_weight if favours_extension else log_weight)
        source = extension if -self._rng.exponential() < log_ratio else tree
        momentum_sum = tree.momentum_sum + extension.momentum_sum
        return _Tree(tree.first, extension.last, source.proposal, momentum_sum, log_weight)


def adapt_step_size(
    kernel: NutsKernel, position: np.ndarray, iteration_count: int
) -> tuple[np.ndarray, float]:
    """Return the positions and the step size of dual averaging (Hoffman and Gelman 2014)."""
    log_size = mean_log_size = math.log(kernel.find_step_size(position))
    centre, mean_error, positions = log_size + math.log(10), 0.0, []
    for count in range(1, iteration_count + 1):
        position, statistics = kernel.apply_transition(position, math.exp(log_size))
        positions.append(position)
        error = 0.8 - statistics.acceptance_sum / statistics.step_count
        mean_error += (error - mean_error) / (count + 10)
        log_size = centre - math.sqrt(count) / 0.05 * mean_error
        mean_log_size += (log_size - mean_log_size) * count**-0.75
    return np.array(positions), math.exp(mean_log_size)
