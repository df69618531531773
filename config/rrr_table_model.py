"""The sampler that `flatrank fit` runs, as a model for a calibration study."""

from typing import Any

import numpy as np

from flatrank.regression.rrr.chain import GibbsChain
from flatrank.regression.rrr.model import RrrProblem, create_problem


def fit(
    rng: np.random.Generator,
    data: dict[str, Any],
    draws: int,
    chains: int = 2,
    warmup: int = 100,
    sweeps_per_draw: int = 4,
) -> dict[str, np.ndarray]:
    """`data` holds the standardised X and Y, k, and the flags that the simulator describes."""
    rank = int(data["k"])
    x, y, is_protected = (np.asarray(data[name]) for name in ("X", "Y", "protected"))
    problem = create_problem(
        x, y, rank, bool(data["horseshoe"]), is_protected > 0, bool(data["gaussian"])
    )
    runs = [
        _run_chain(problem, rank, generator, warmup, draws, sweeps_per_draw)
        for generator in rng.spawn(chains)
    ]
    return {name: np.array([run[name] for run in runs]) for name in runs[0]}


def _run_chain(
    problem: RrrProblem, rank: int, rng: np.random.Generator, warmup: int, draws: int, thin: int
) -> dict[str, np.ndarray]:
    chain = GibbsChain(problem, rank, rng)
    chain.run_sweeps(warmup)
    state = chain.state
    arrays = state._asdict() | {"precision": state.noise.precision}
    del arrays["noise"], arrays["imputed_y"], arrays["weights"]
    traces = {name: np.empty((draws, *array.shape)) for name, array in arrays.items()}
    for draw in range(draws):
        chain.run_sweeps(thin)
        for name, array in arrays.items():
            traces[name][draw] = array
    return {
        "C": traces["left"].mT @ traces["right"],
        "intercept": traces["intercept"],
        "Sigma": np.linalg.inv(traces["precision"]),
        "lambda": traces["local"],
        "nu_excess": traces["nu"][:, 0] - problem.min_nu,
    } | {name: traces[name][:, 0] for name in ("scale", "density", "outlier_rate")}
