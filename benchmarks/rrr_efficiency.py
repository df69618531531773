"""Smallest bulk ESS per CPU second of stan/rrr.stan on stanli and stan/rrr_direct.stan on CmdStan.

Each fit has 2 chains of 1,000 draws. Its CPU time includes binding the data, warm-up and output,
and excludes compilation. docs/explanation/rrr-model.md describes the programs.
"""

import argparse
import logging
import resource
import runpy
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np
import stanli
from arviz_stats.base import array_stats

from flatrank.backends.cmdstan.compilation import compile_program
from flatrank.backends.cmdstan.installation import activate_cmdstan

ROOT = Path(__file__).resolve().parents[1]
QUANTITIES = ("lambda", "L", "Ahat", "nu", "sigma")
CHAIN_COUNT = 2
DRAW_COUNT = 1000
DIRECT_LABEL = "rrr_direct"
# The first is the warm-up of config/config.yaml. The second adapts a diagonal metric.
WARMUP_SETTINGS = {
    "rrr, unit_e": {"warmup": 75, "metric": "unit_e"},
    "rrr, diag_e": {"warmup": 200, "metric": "diag_e"},
}

draw_simulation = runpy.run_path(str(ROOT / "config/rrr_simulator.py"))["draw"]
draw_inits = runpy.run_path(str(ROOT / "config/rrr_inits.py"))["draw_inits"]


@dataclass(frozen=True)
class Measurement:
    min_ess: float
    cpu_seconds: float
    steps_per_draw: float
    has_divergence: bool

    @property
    def ess_per_second(self) -> float:
        return self.min_ess / self.cpu_seconds


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compute_min_ess(names: Sequence[str], draws: np.ndarray) -> float:
    """Return the smallest bulk ESS of QUANTITIES. `draws` has shape (chain, draw, name)."""
    is_quantity = np.array([name.split("[")[0] in QUANTITIES for name in names])
    is_constant = np.ptp(draws, axis=(0, 1)) == 0  # the upper triangle of L
    selected_draws = draws[:, :, is_quantity & ~is_constant]
    return array_stats.ess(selected_draws, chain_axis=0, draw_axis=1).min()


def measure_whitened_fit(
    mir: str, data: dict[str, Any], seed: int, warmup_settings: dict[str, Any]
) -> Measurement:
    start_seconds = time.process_time()
    fit = stanli.Model(mir=mir, data=data).sample(
        chains=CHAIN_COUNT,
        parallel_chains=1,
        samples=DRAW_COUNT,
        init_radius=0.5,
        seed=seed,
        refresh=0,
        **warmup_settings,
    )
    cpu_seconds = time.process_time() - start_seconds
    min_ess = compute_min_ess(fit.names, fit.draws())
    return Measurement(min_ess, cpu_seconds, fit["n_leapfrog__"].mean(), fit["divergent__"].any())


def measure_direct_fit(
    model: cmdstanpy.CmdStanModel, data: dict[str, Any], seed: int, rng: np.random.Generator
) -> Measurement:
    with tempfile.TemporaryDirectory() as output_directory:
        start_seconds = get_child_cpu_seconds()
        fit = model.sample(
            data,
            chains=CHAIN_COUNT,
            parallel_chains=1,
            iter_warmup=1000,
            iter_sampling=DRAW_COUNT,
            inits=[draw_inits(rng, data) for _ in range(CHAIN_COUNT)],
            seed=seed,
            output_dir=output_directory,
            show_progress=False,
        )
        cpu_seconds = get_child_cpu_seconds() - start_seconds
        min_ess = compute_min_ess(fit.column_names, fit.draws().swapaxes(0, 1))
        diagnostics = fit.method_variables()
    return Measurement(
        min_ess, cpu_seconds, diagnostics["n_leapfrog__"].mean(), diagnostics["divergent__"].any()
    )


def format_summary(measurements: list[Measurement]) -> str:
    min_ess, cpu_seconds, ess_per_second, steps_per_draw = np.median(
        [(m.min_ess, m.cpu_seconds, m.ess_per_second, m.steps_per_draw) for m in measurements],
        axis=0,
    )
    divergent_fit_count = sum(m.has_divergence for m in measurements)
    return (
        f"medians: smallest ESS {min_ess:.0f}, CPU s {cpu_seconds:.3f}, "
        f"ESS per CPU s {ess_per_second:.1f}, steps per draw {steps_per_draw:.1f}; "
        f"a divergence in {divergent_fit_count} of {len(measurements)} fits"
    )


def format_ratios(measurements: list[Measurement], baselines: list[Measurement]) -> str:
    ratios = [
        measurement.ess_per_second / baseline.ess_per_second
        for measurement, baseline in zip(measurements, baselines, strict=True)
    ]
    lower_quartile, median, upper_quartile = np.quantile(ratios, [0.25, 0.5, 0.75])
    return (
        f"median ratio {median:.0f}x (quartiles {lower_quartile:.0f}x and {upper_quartile:.0f}x, "
        f"range {min(ratios):.0f}x to {max(ratios):.0f}x)"
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, default=48, help="number of prior draws to fit")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sizes", type=int, nargs=4, default=(100, 8, 6, 2), metavar=tuple("NPCK"))
    parser.add_argument(
        "--skip-direct", action="store_true", help="fit only rrr.stan, to count its divergences"
    )
    arguments = parser.parse_args()
    if arguments.datasets < 1 or arguments.seed < 0:
        parser.error("--datasets must be at least 1, and --seed at least 0")
    if min(arguments.sizes) < 1 or arguments.sizes[3] > min(arguments.sizes[1:3]):
        parser.error("--sizes must be positive, with K at most min(P, C)")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    logging.disable(logging.WARNING)  # CmdStanPy logs each divergence; the summary counts them
    sizes = dict(zip("npck", arguments.sizes, strict=True))
    mir = stanli.stan_to_mir((ROOT / "stan/rrr.stan").read_text())
    direct_model = None
    if not arguments.skip_direct:
        activate_cmdstan()
        executable = compile_program(ROOT / "stan/rrr_direct.stan")
        direct_model = cmdstanpy.CmdStanModel(exe_file=executable)

    # The programs alternate, so that both run under the same machine load.
    results: dict[str, list[Measurement]] = defaultdict(list)
    for index in range(arguments.datasets):
        rng = np.random.default_rng([arguments.seed, index])
        data = sizes | draw_simulation(rng, sizes)[1]
        sampler_seed = int(rng.integers(2**31))
        for label, warmup_settings in WARMUP_SETTINGS.items():
            results[label].append(measure_whitened_fit(mir, data, sampler_seed, warmup_settings))
        if direct_model:
            results[DIRECT_LABEL].append(measure_direct_fit(direct_model, data, sampler_seed, rng))
        for label, (*_, last) in results.items():
            print(
                f"{index:4} {label:11} ESS {last.min_ess:5.0f} in {last.cpu_seconds:6.2f} CPU s",
                flush=True,
            )

    for label, measurements in results.items():
        print(f"{label}: {format_summary(measurements)}")
    if direct_model:
        for label in WARMUP_SETTINGS:
            print(f"{label}: {format_ratios(results[label], results[DIRECT_LABEL])}")


if __name__ == "__main__":
    main()
