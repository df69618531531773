"""The single-site sweep under the entrywise prior: each entry of B with its lambda."""

import numpy as np

from flatrank.regression.bsml.model import (
    BsmlProblem,
    BsmlState,
    compute_residuals,
    compute_weighted_loadings,
)
from flatrank.regression.bsml.scales import compute_proposal_ratio, draw_half_cauchy
from flatrank.regression.linear_algebra import kernel, subroutine

_MIN_Z_SQUARED = 4.0


@kernel
def sweep_entries(rng: np.random.Generator, problem: BsmlProblem, state: BsmlState) -> None:
    """Update each lambda_jh with b_jh integrated out, then draw b_jh.

    Conditional on b_jh, a small lambda_jh stays small for many sweeps. With b_jh integrated out, an
    entry enters or leaves the model in one step.
    """
    x, b, local, tau = problem.x, state.b, state.local, state.tau
    factor_count, row_count = len(tau), x.shape[1]
    weighted_loadings = compute_weighted_loadings(state)
    coupling = weighted_loadings @ state.a
    projected = weighted_loadings @ compute_residuals(problem, state)
    linear_terms, fit_changes = np.empty(factor_count), np.empty(factor_count)
    for j in range(len(x)):
        x_square_sum = problem.x_squares[j]
        for h in range(factor_count):
            product_sum = 0.0
            for i in range(row_count):
                product_sum += x[j, i] * projected[h, i]
            linear_terms[h], fit_changes[h] = product_sum, 0.0
        for h in range(factor_count):
            precision = x_square_sum * coupling[h, h]
            linear_term = linear_terms[h] - x_square_sum * fit_changes[h] + precision * b[h, j]
            local[h, j] = _redraw_local_scale(rng, local[h, j], tau[h], precision, linear_term)
            prior_variance = (local[h, j] * tau[h]) ** 2
            variance = prior_variance / (1 + prior_variance * precision)
            new_value = variance * linear_term + np.sqrt(variance) * rng.standard_normal()
            change, b[h, j] = new_value - b[h, j], new_value
            for k in range(factor_count):
                fit_changes[k] += change * coupling[h, k]
        for h in range(factor_count):
            change = fit_changes[h]
            for i in range(row_count):
                projected[h, i] -= change * x[j, i]
    np.dot(b, x, state.scores)


@subroutine
def _redraw_local_scale(
    rng: np.random.Generator, current: float, tau: float, precision: float, linear_term: float
) -> float:
    """Run a Metropolis step for lambda.

    The likelihood of b is exp(linear_term b - precision b² / 2).
    """
    proposed = draw_half_cauchy(rng)
    odds = 1.0
    unit_precision, signal = tau * tau * precision, linear_term * linear_term
    if signal > _MIN_Z_SQUARED * precision or unit_precision > 1:
        # The prior rarely proposes the scale of the data, so half of the proposals use that scale.
        proposal_scale = np.sqrt((1 + signal / precision) / unit_precision)
        if rng.random() < 0.5:
            proposed *= proposal_scale
        odds = compute_proposal_ratio(current, proposal_scale) / compute_proposal_ratio(
            proposed, proposal_scale
        )
    old, new = 1 / (1 + unit_precision * current**2), 1 / (1 + unit_precision * proposed**2)
    log_ratio = 0.5 * signal * tau * tau * (proposed**2 - current**2) * old * new
    odds *= np.sqrt(new / old)
    uniform = rng.random()
    # exp(r) >= 1 + r accepts nearly every shrunken entry without evaluating an exponential.
    return (
        proposed
        if uniform < odds * (1 + log_ratio) or uniform < odds * np.exp(log_ratio)
        else current
    )
