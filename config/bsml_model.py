"""The sampler that `flatrank fit --model bsml` runs, as a model for a calibration study."""

from typing import Any

import numpy as np

from flatrank.regression.bsml.chain import WARMUP_SWEEP_COUNT, SparseChain


def fit(
    rng: np.random.Generator,
    data: dict[str, Any],
    draws: int,
    chains: int = 2,
    thin: int = 5,
) -> dict[str, np.ndarray]:
    """`data` holds the standardised X and Y, and `entrywise` and `correlated` (0 or 1)."""
    flags = bool(data["entrywise"]), bool(data["correlated"])
    runs = [
        _run_chain(SparseChain(data["X"], data["Y"], generator, data["q"], *flags), draws, thin)
        for generator in rng.spawn(chains)
    ]
    return {name: np.array([run[name] for run in runs]) for name in runs[0]}


def _run_chain(chain: SparseChain, draw_count: int, thin: int) -> dict[str, np.ndarray]:
    chain.sample_draws(1, WARMUP_SWEEP_COUNT)
    coefficients, intercepts, precisions = [], [], []
    for _ in range(draw_count):
        draws = chain.sample_draws(1, thin)
        coefficients.append(draws.left[0] @ draws.right[0])
        intercepts.append(draws.intercept[0])
        precisions.append(chain.state.noise.precision.copy())
    return {
        "C": np.array(coefficients),
        "intercept": np.array(intercepts),
        "Sigma": np.linalg.inv(precisions),
    }
