"""Proposals for half-Cauchy scales."""

import numpy as np

from flatrank.regression.linear_algebra import subroutine


@subroutine
def draw_half_cauchy(rng: np.random.Generator) -> float:
    """Draw the slope of a uniform point in the unit quarter disc, which avoids a tangent."""
    while True:
        rise, run = 1 - rng.random(), 1 - rng.random()
        if rise * rise + run * run < 1:
            return rise / run


@subroutine
def compute_proposal_ratio(value: float, proposal_scale: float) -> float:
    """Return the density ratio of the proposal to the half-Cauchy(1) prior, up to a constant.

    The proposal is an equal mixture of half-Cauchy(1) and half-Cauchy(`proposal_scale`).
    """
    return 1 + proposal_scale * (1 + value * value) / (
        proposal_scale * proposal_scale + value * value
    )


@subroutine
def compute_log_half_cauchy(scale: float) -> float:
    """Return the unnormalised log density of log(`scale`)."""
    return np.log(scale / (1 + scale * scale))
