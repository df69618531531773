"""The cost, the power and the false alarms of the quick check. Times are CPU time."""

import argparse
import os
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

from timing import ROOT

from flatrank.analysis.selection import StopReason
from flatrank.analysis.verdict import Assessment
from flatrank.simulation.in_process import run_study_in_process
from flatrank.simulation.unranked import probe_data, tune_quick_check
from flatrank.simulation.worker import run_batch
from flatrank.storage.records import combine_records
from flatrank.study.loading import read_study

INTERCEPTS = ROOT / "examples/varying_intercepts/right.yaml"
LARGE = {"data": {"N": 1000, "J": 96}}  # 100 parameters
QUICK = {"protocol": "quick"}
FALSE_ALARM_STUDIES = [
    "examples/eight_schools/centred.yaml",  # a funnel
    "benchmarks/models/bimodal.yaml",
    "examples/mixture/right.yaml",
    "examples/change_point/right.yaml",
    "examples/heavy_tails/right.yaml",
]


def get_cpu_seconds() -> float:
    return sum(os.times()[:4])


def write_variant(source: Path, old: str, new: str, directory: Path) -> dict:
    assert old in source.read_text()
    (directory / "variant.stan").write_text(source.read_text().replace(old, new))
    return {"model": str(directory / "variant.stan")}


def print_study(label: str, path: Path, keys: dict) -> float:
    """Run a study, and return its CPU seconds per simulation."""
    start_seconds = get_cpu_seconds()
    assessment = run_study_in_process(read_study(path, keys))
    seconds, count = get_cpu_seconds() - start_seconds, len(assessment.records)
    autocorrelation = max(assessment.autocorrelations.values(), default=0)
    print(f"| {label} | {assessment.verdict} | {count} | {seconds:.1f} s | {autocorrelation:.2f} "
          f"| {assessment.flagged_names[:3]} |", flush=True)  # fmt: skip
    return seconds / count


def measure_cost(directory: Path) -> None:
    fit_seconds = print_study("full", INTERCEPTS, LARGE | {"simulations": 32})
    quick_seconds = print_study("quick, with its tuning", INTERCEPTS, LARGE | QUICK)
    print(f"A fit costs {fit_seconds / quick_seconds:.1f} quick simulations.")


def measure_power(directory: Path) -> None:
    source = INTERCEPTS.with_suffix(".stan")
    for old, new in (
        ("z ~ std_normal()", "z ~ normal(0, 1.15)"),
        ("tau ~ normal(0, 1)", "tau ~ normal(0, 1.15)"),
    ):
        keys = write_variant(source, old, new, directory)
        print_study(new, INTERCEPTS, LARGE | QUICK | keys | {"stop_early": True})
    loop = "for (n in 1 : N) if (n != 500) y[n] ~ normal(alpha[group[n]] + beta * x[n], sigma);"
    keys = write_variant(source, "y ~ normal(alpha[group] + beta * x, sigma);", loop, directory)
    start_seconds = get_cpu_seconds()
    result = probe_data(read_study(INTERCEPTS, LARGE | keys), directory)
    print(f"Row 500 skipped: {result}, in {get_cpu_seconds() - start_seconds:.1f} s")


def measure_false_alarms(directory: Path, study_count: int = 104, size: int = 48) -> None:
    """The studies of a model share one kernel, and have disjoint simulations."""
    for name in FALSE_ALARM_STUDIES:
        study = read_study(ROOT / name, QUICK | {"simulations": size})
        tuning, verdicts = tune_quick_check(study, directory), Counter()
        for seed in range(study_count):
            seeded = replace(study, seed=100 + seed)
            records = combine_records(list(run_batch(seeded, range(size), tuning)))
            verdicts[Assessment(seeded, records, StopReason.FINISHED).verdict] += 1
        print(f"| {name} | {dict(verdicts)} |", flush=True)


def measure_direct_program(directory: Path, seeds: range = range(1, 6)) -> None:
    path, source = ROOT / "config/files2019.yaml", ROOT / "stan/rrr_direct.stan"
    keys = QUICK | {"simulations": 1024, "stop_early": True}
    variant = write_variant(source, "target += (k - i) * log(L[i, i]);", "", directory)
    for seed in seeds:
        print_study(f"no x^(k-i) term, seed {seed}", path, keys | variant | {"seed": seed})
    print_study("correct", path, keys)


MEASUREMENTS = {
    "cost": measure_cost,
    "power": measure_power,
    "alarms": measure_false_alarms,
    "direct": measure_direct_program,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", nargs="+", choices=MEASUREMENTS)
    for measurement in parser.parse_args().measurements:
        with tempfile.TemporaryDirectory() as temp_directory:
            MEASUREMENTS[measurement](Path(temp_directory))
