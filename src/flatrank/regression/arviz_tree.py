"""A fit's draws in the layout that ArviZ reads."""

import numpy as np
import xarray

from flatrank.regression.fitted import FittedModel

_MAX_COEFFICIENT_VALUES = 50_000_000


def build_posterior_tree(model: FittedModel) -> xarray.DataTree:
    draws = model.posterior.draws
    # The full matrices are larger than the factors, so fewer of them may fit in memory.
    draws_per_chain = len(draws) // model.posterior.diagnostics.chains
    step = -(-len(draws) * model.unit_factors.size // _MAX_COEFFICIENT_VALUES)
    index = np.arange(len(draws)).reshape(-1, draws_per_chain)[:, ::step]
    draws = draws.select_draws(index)
    variables = {
        "coefficient": (["predictor", "outcome"], draws.left @ draws.right * model.unit_factors),
        "intercept": (["outcome"], model.intercept_draws[index]),
        "sigma": (["outcome"], draws.sigma * model.y_scaling.scale),
    }
    if np.isfinite(draws.nu).all():
        variables["nu"] = ([], draws.nu)
    posterior = xarray.Dataset(
        {name: (["chain", "draw", *dims], values) for name, (dims, values) in variables.items()},
        {
            "chain": np.arange(index.shape[0]),
            "draw": np.arange(index.shape[1]),
            "predictor": model.design.terms,
            "outcome": model.outcome_names,
        },
    )
    return xarray.DataTree.from_dict({"posterior": posterior})
