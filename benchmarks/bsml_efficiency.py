"""Effective draws per CPU second at (n, p, q) = (100, 1000, 12), beside the paper's sweep.

Both use diagonal noise and get the same CPU time.
 The paper's starts from flatrank's warmed-up states, which
spares it a long warm-up of its own. ESS is bulk ESS over all chains, for each entry of C in the
selected rows.
"""

import argparse
import time
from copy import deepcopy

import numpy as np
from bsml_designs import BsmlDesign
from bsml_published import PublishedChain
from scipy.stats import zscore
from threadpoolctl import threadpool_limits

from flatrank import SparseReducedRankRegression
from flatrank.regression.bsml.chain import WARMUP_SWEEP_COUNT, SparseChain
from flatrank.stats.convergence import compute_diagnostics


def measure_efficiency(chains: list[SparseChain], rows: np.ndarray, seconds: float) -> np.ndarray:
    """Milliseconds a sweep, and the median and smallest ESS a second."""
    traces = []
    for chain in chains:
        trace, end = [], time.process_time() + seconds
        while time.process_time() < end:
            draws = chain.sample_draws(10, 1)
            trace.extend((draws.left[:, rows] @ draws.right).reshape(10, -1))
        traces.append(trace)
    length = min(map(len, traces))
    ess = compute_diagnostics(
        np.array([trace[:length] for trace in traces]).transpose(2, 0, 1)
    ).ess_bulk
    run_sweep = seconds * len(chains) / sum(map(len, traces))
    spent = run_sweep * length * len(chains)
    return np.array([1000 * run_sweep, np.median(ess) / spent, ess.min() / spent])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="for each chain")
    parser.add_argument("--chains", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    x, y, _ = BsmlDesign(1000, 12).draw(options.seed)
    rows = SparseReducedRankRegression().fit(x, y).support_
    x, y = zscore(x), zscore(y)
    print(f"{rows.sum()} rows selected\n{'':24}  ms a sweep  median ESS/s  smallest ESS/s")
    for shrinkage in ("rows", "entries"):
        flatrank_chains, published_chains = [], []
        for rng in np.random.default_rng(options.seed).spawn(options.chains):
            chain, other = (
                sampler(x, y, rng, y.shape[1], shrinkage == "entries", is_correlated=False)
                for sampler in (SparseChain, PublishedChain)
            )
            chain.sample_draws(1, WARMUP_SWEEP_COUNT)
            other.state = deepcopy(chain.state)
            other.sweep_count = WARMUP_SWEEP_COUNT
            flatrank_chains.append(chain)
            published_chains.append(other)
        fast, slow = (
            measure_efficiency(chains, rows, options.seconds)
            for chains in (flatrank_chains, published_chains)
        )
        for name, values in [("flatrank", fast), ("published", slow), ("ratio", fast / slow)]:
            print(f"{shrinkage:8} {name:12}", *(f"{value:14.3f}" for value in values), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
