"""How often exact samplers get `fail`, by the code that judges every study.

Each kind of sampler draws from a conjugate posterior. Only the workflow and its files are left out.
"""

import argparse
from collections import Counter
from functools import partial

import numpy as np
from scipy import stats
from scipy.signal import lfilter

from flatrank.backends.sampling import assess_convergence, sample_enough
from flatrank.analysis.rounds import current_stage
from flatrank.simulation.features import compute_data_features
from flatrank.simulation.matching import align_draws
from flatrank.simulation.record import create_ranked_record
from flatrank.storage.records import combine_records
from flatrank.storage.manifest import RunManifest
from flatrank.analysis.selection import StopReason
from flatrank.analysis.verdict import Assessment
from flatrank.study.defaults import with_defaults
from flatrank.core.config import ProtocolConfig, Study


def normal(rng, size):
    truth = rng.normal(size=size)
    y = rng.normal(truth)
    return truth, y, lambda draws: y / 2 + 0.5**0.5 * rng.normal(size=(1, draws, size))


def discrete(rng, size):
    truth = rng.poisson(1.5, size)
    y = rng.binomial(truth, 0.6)
    return truth, y, lambda draws: y + rng.poisson(0.6, (1, draws, size))


def heavy_tailed(rng, size):
    """Variances whose posterior, an inverse gamma of shape 1, has no mean."""
    truth = 1 / rng.gamma(0.5, size=size)
    y = rng.normal(0, truth**0.5)
    return truth, y, lambda draws: (1 + y**2 / 2) / rng.exponential(size=(1, draws, size))


def correlated(rng, size):
    def noise(*shape):
        return 0.95**0.5 * rng.normal(size=(*shape, 1)) + 0.05**0.5 * rng.normal(
            size=(*shape, size)
        )

    truth = noise()
    y = truth + noise()
    return truth, y, lambda draws: y / 2 + 0.5**0.5 * noise(1, draws)


def autocorrelated(rng, size, rho=0.6):
    truth, y, _ = normal(rng, size)

    def chains(draws):
        steps = rng.normal(size=(2, draws, size))
        steps[:, 1:] *= np.sqrt(1 - rho**2)
        return y / 2 + 0.5**0.5 * lfilter([1], [1, -rho], steps, axis=1)

    return truth, y, chains


# Simulations, quantities, studies of each kind, and stop_early.
SIZES = [
    *((20, 1, 150, False), (20, 10, 100, False), (20, 500, 10, False), (100, 5, 60, False)),
    *((100, 100, 4, False), (1000, 2, 6, False), (10_000, 1, 1, False), (100, 2, 100, True)),
]


def simulate(kind, size, study, index):
    rng = np.random.default_rng([study.seed, index])
    truth, y, sample = kind(rng, size)

    def attempt(stretch):
        matched = align_draws({"x": truth}, {"x": sample(study.sampler.iter_sampling * stretch)}, None)
        return matched, assess_convergence(matched.draws, matched.marginal, study.protocol)

    matched, mixing, _ = sample_enough(attempt, study.protocol)
    record = create_ranked_record(index, matched, mixing, study.protocol, rng)
    return record.with_data(*compute_data_features({"y": y}, {}))


def verdict(study: Study, one_simulation) -> str:
    parts = []

    def has_failed(done):
        return done == len(parts) and Assessment(study, records, StopReason.RUNNING).verdict == "fail"

    while True:
        records, run = combine_records(parts), RunManifest("", study, {}, {}, "")
        stage = current_stage(run, records["simulation"], records["status"], has_failed)
        if stage.ending is not StopReason.RUNNING:
            return Assessment(study, records, stage.ending).verdict
        parts += map(one_simulation, range(len(parts), stage.end))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=1, help="Multiplies the number of studies.")
    times, seed, total = parser.parse_args().times, 0, Counter()
    print(
        "| Simulations | Quantities | stop_early | Studies | fail | inconclusive | Failing kinds |"
    )
    for simulations, size, studies, early in SIZES:
        found, failing = Counter(), []
        for kind in normal, discrete, heavy_tailed, correlated, autocorrelated:
            protocol = ProtocolConfig(independent=kind is not autocorrelated)
            for _ in range(studies * times):
                keys = {"simulations": simulations, "seed": (seed := seed + 1), "stop_early": early}
                study = with_defaults(Study("", "", protocol=protocol, **keys))
                found[outcome := verdict(study, partial(simulate, kind, size, study))] += 1
                failing += [kind.__name__] * (outcome == "fail")
        counts = f"{found.total()} | {found['fail']} | {found['inconclusive']}"
        print(f"| {simulations} | {size} | {early} | {counts} | {failing} |", flush=True)
        total += found
    test = stats.binomtest(total["fail"], total.total(), 0.01, alternative="greater")
    print(
        f"{test.k} of {test.n} studies fail, {test.statistic:.2%}. Above 1%: p = {test.pvalue:.2f}"
    )
    raise SystemExit(int(test.pvalue < 0.01))


if __name__ == "__main__":
    main()
