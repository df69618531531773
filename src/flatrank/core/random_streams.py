"""Random number generators that depend only on the study's seed, a purpose and an index."""

import random
from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """The purpose of a generator. A change to a value changes the ranks of every study."""

    SIMULATOR = 0
    SAMPLER = 1
    TIES = 2
    OBSERVED_FIT = 3
    RESAMPLING = 8
    TUNING = 9
    PRIOR_COMPARISON = 10


def create_rng(seed: int, stream: Stream, index: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, index)))


def seed_global_generators(rng: np.random.Generator) -> None:
    """Seed `numpy.random` and `random` from `rng`, for user code that draws from them."""
    seed = int(rng.integers(2**32))
    np.random.seed(seed)
    random.seed(seed)


def draw_seed(rng: np.random.Generator) -> int:
    """Return a seed for a library that takes a non-negative 32-bit signed integer."""
    return int(rng.integers(2**31))
