"""The sparse regression's sampler without its joint draws and its scale and shear moves.

Every step that remains is a valid one. But given B, tau hardly moves, and given tau, nor does B.
"""

import numpy as np

from flatrank.regression.bsml.chain import WARMUP_SWEEP_COUNT, SparseChain
from flatrank.regression.bsml.outcomes import draw_outcomes
from flatrank.regression.bsml.rows_sweep import sweep_rows


class RowSweeps(SparseChain):
    def run_sweep(self):
        rng, state = self.rng, self.state
        sweep_rows(rng, self.problem, state)
        draw_outcomes(rng, self.problem, state)
        # tau given B, with its half-Cauchy prior written as a mixture of inverse gammas
        rate = rng.exponential(1 / (1 + state.tau**-2))
        rate += np.square(state.b / state.local).sum(axis=1) / 2
        state.tau[:] = rng.gamma((state.b.shape[1] + 1) / 2, 1 / rate) ** -0.5


def fit(rng, data, draws, thin):
    chain = RowSweeps(data["X"], data["Y"], rng, data["q"], is_correlated=False)
    chain.sample_draws(1, WARMUP_SWEEP_COUNT)
    run = chain.sample_draws(draws, thin)
    covariance = np.eye(data["q"]) * run.sigma[:, None] ** 2
    variables = {"C": run.left @ run.right, "intercept": run.intercept, "Sigma": covariance}
    return {name: values[None] for name, values in variables.items()}
