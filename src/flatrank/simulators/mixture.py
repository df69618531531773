"""The simulator of a `models` study: it draws a model from the prior, and data from that."""

from collections.abc import Sequence

import numpy as np

from flatrank.core.config import Study
from flatrank.core.types import Values
from flatrank.simulators.base import Simulator

MODEL_NUMBER_NAME = "model__"  # in the truth: the position of the true model in `models`, from 1


class MixtureSimulator:
    """`simulators` has one simulator for each of `study.models`."""

    def __init__(self, study: Study, simulators: Sequence[Simulator]) -> None:
        self._simulators, self._prior_probabilities = simulators, study.prior_probabilities

    def simulate(self, rng: np.random.Generator, index: int) -> tuple[Values, Values]:
        model_index = int(rng.choice(len(self._simulators), p=self._prior_probabilities))
        truth, data = self._simulators[model_index].simulate(rng, index)
        return truth | {MODEL_NUMBER_NAME: model_index + 1}, data
