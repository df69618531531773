"""Updates of the loadings A and the noise covariance, given B."""

import numpy as np

from flatrank.regression.bsml.model import BsmlProblem, BsmlState
from flatrank.regression.noise import draw_signal_loadings, update_noise


def draw_outcomes(rng: np.random.Generator, problem: BsmlProblem, state: BsmlState) -> None:
    scores = state.scores
    state.a[:] = draw_signal_loadings(rng, state.noise, scores @ scores.T, scores @ problem.y.T).T
    residuals = np.hstack([problem.y - state.a @ state.scores, problem.orthogonal_y])
    update_noise(rng, state.noise, residuals, problem.observation_count)
