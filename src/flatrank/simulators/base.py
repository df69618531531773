"""The interface that every simulator implements."""

from typing import Protocol

import numpy as np

from flatrank.core.types import Values


class Simulator(Protocol):
    def simulate(self, rng: np.random.Generator, index: int) -> tuple[Values, Values]:
        """Return the true values and the simulated data of simulation `index`.

        The simulated data override the fixed data. Raise `FitError` if this simulation fails.
        """
