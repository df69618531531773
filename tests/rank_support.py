"""Assesses a simulator and a sampler given as functions, with no worker process."""

import numpy as np

from flatrank.analysis.selection import StopReason
from flatrank.analysis.verdict import Assessment
from flatrank.backends.convergence import assess_convergence
from flatrank.core.config import ProtocolConfig, Study
from flatrank.core.variables import to_variables
from flatrank.simulation.features import compute_data_features
from flatrank.simulation.matching import align_draws
from flatrank.simulation.record import create_ranked_record
from flatrank.storage.records import combine_records

DRAW_COUNT = 63
PROTOCOL = ProtocolConfig(draws=DRAW_COUNT, independent=True)


def create_record(simulate_and_fit, index, fixed_data=None):
    """`simulate_and_fit(rng)` returns the truth, the data, and draws with no chain axis."""
    rng = np.random.default_rng([1, index])
    truth, data, draws = simulate_and_fit(rng)
    aligned = align_draws(to_variables(truth, ""), {k: v[None] for k, v in draws.items()}, None)
    convergence = assess_convergence(aligned.draws, aligned.marginal_mask, PROTOCOL)
    record = create_ranked_record(index, aligned, convergence, PROTOCOL, rng)
    return record.with_data(*compute_data_features(data, fixed_data or {}))


def assess_function(simulate_and_fit, simulation_count=200, fixed_data=None):
    parts = [create_record(simulate_and_fit, i, fixed_data) for i in range(simulation_count)]
    study = Study("", "", simulations=simulation_count, protocol=PROTOCOL)
    return Assessment(study, combine_records(parts), StopReason.FINISHED)


def sample_normal_means(rng, totals, counts, width=1):
    """Return draws of x ~ N(0, 1), given `counts` observations N(x, 1) that sum to `totals`."""
    noise = rng.normal(size=(DRAW_COUNT, *np.shape(totals)))
    return totals / (1 + counts) + width * noise / np.sqrt(1 + counts)
