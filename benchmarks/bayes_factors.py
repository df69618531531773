"""Measures studies with `models`: bridge sampling's accuracy, false alarms and detections.

The false alarms and the detections of exact Bayes factors use the records and the verdict of every
study, and leave out the workflow, the worker process and the files.
"""

import argparse
import runpy
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats
from timing import ROOT, create_temp_directory

from flatrank.analysis.directory import assess_records
from flatrank.analysis.rounds import find_current_round
from flatrank.analysis.selection import StopReason
from flatrank.analysis.verdict import Assessment
from flatrank.core.config import Study
from flatrank.reporting.summary import create_summary
from flatrank.simulation.model_runner import create_runner
from flatrank.storage.manifest import RunManifest
from flatrank.storage.records import Records, combine_records
from flatrank.study.loading import read_study

EXAMPLE = ROOT / "examples" / "bayes_factor"
FUNCTIONS = ROOT / "tests" / "models" / "normal_means.py"
# The prior probabilities, and the other keys of the study.
NULL_DESIGNS = {
    "2 models, 300 simulations": ([0.5, 0.5], {"simulations": 300}),
    "2 models, priors 0.9 and 0.1": ([0.9, 0.1], {"simulations": 200}),
    "3 models": ([0.5, 0.3, 0.2], {"simulations": 200}),
    "200 observations": ([0.5, 0.5], {"simulations": 100, "data.N": 200}),
    "stop_early": ([0.5, 0.5], {"simulations": 100, "stop_early": True}),
    "noise of sd 0.1": ([0.5, 0.5], {"simulations": 200, "data.noise": 0.1}),
}
FAULTS = {
    "off by 2": {"data.factor": 2},
    "ignores the data": {"data.power": 0},
    "log Bayes factor doubled": {"data.power": 2},
}


def read_function_study(prior_probabilities: list[float], keys: dict) -> Study:
    models = [
        {"model": f"{FUNCTIONS}:compute_{name}", "simulator": f"{FUNCTIONS}:draw_{name}"}
        | {"name": name, "prior_probability": probability}
        for name, probability in zip(("wide", "null", "narrow"), prior_probabilities, strict=False)
    ]
    return read_study({"models": models, "data": {"N": 10}}, keys)


def assess_seeds(study: Study, seeds: range, temp_directory: Path) -> list[Assessment]:
    assessments = []
    for seed in seeds:
        manifest, parts = RunManifest("", replace(study, seed=seed)), list[Records]()
        runner = create_runner(manifest.study, temp_directory)
        while True:
            records = combine_records(parts)
            current_round = find_current_round(manifest, records)
            if current_round.stop_reason is not StopReason.RUNNING:
                break
            block = runner.run_block(range(len(parts), current_round.end_index), lambda _: None)
            parts += [block[index].record for index in sorted(block)]
        assessments.append(assess_records(manifest, records, current_round))
    return assessments


def measure_accuracy(arguments: argparse.Namespace, temp_directory: Path) -> bool:
    helpers = runpy.run_path(str(ROOT / "tests" / "conjugate_models.py"))
    print("| Model | Median stated error | RMS error | Mean z | RMS z | Within 2 errors |")
    is_expected = True
    for name, model in helpers["CONJUGATE_MODELS"].items():
        estimator = helpers["create_bridge_estimator"](
            temp_directory, model.source, backend=arguments.backend
        )
        errors, stated_errors = helpers["compute_errors"](estimator, model, arguments.datasets)
        z_scores = errors / stated_errors
        print(
            f"| {name} | {np.median(stated_errors):.4f} | {np.sqrt(np.mean(errors**2)):.4f} "
            f"| {z_scores.mean():+.2f} | {np.sqrt(np.mean(z_scores**2)):.2f} "
            f"| {np.mean(np.abs(z_scores) < 2):.1%} |"
        )
        is_expected &= bool(np.mean(np.abs(z_scores) < 2) > 0.85)
    return is_expected


def measure_false_alarms(arguments: argparse.Namespace, temp_directory: Path) -> bool:
    totals, count = Counter[str](), arguments.studies
    for index, (label, design) in enumerate(NULL_DESIGNS.items()):
        seeds = range(index * count, (index + 1) * count)
        assessments = assess_seeds(read_function_study(*design), seeds, temp_directory)
        totals += (verdicts := Counter(assessment.verdict for assessment in assessments))
        print(f"{label}: {dict(verdicts)}")
    result = stats.binomtest(totals["fail"], totals.total(), 0.01, alternative="greater")
    print(f"False alarms: {totals['fail']} of {totals.total()}; p = {result.pvalue:.2g} for 1%.")
    return result.pvalue > 0.01


def measure_detections(arguments: argparse.Namespace, temp_directory: Path) -> bool:
    keys, seeds = {"simulations": 300}, range(1, arguments.studies + 1)
    [right] = assess_seeds(read_function_study([0.5, 0.5], keys), seeds[:1], temp_directory)
    stated_factor = (right.detectable_errors or {})["factor"]
    faults = FAULTS | {f"off by the stated {stated_factor:.2f}": {"data.factor": stated_factor}}
    runs = {k: (read_function_study([0.5, 0.5], keys | v), seeds) for k, v in faults.items()}
    stan_study = read_study(EXAMPLE / "no_truncation.yaml", {"backend": arguments.backend})
    runs["Stan prior with no truncation constant"] = stan_study, seeds[: arguments.stan_studies]
    is_expected = True
    for label, (study, study_seeds) in runs.items():
        assessments = assess_seeds(study, study_seeds, temp_directory)
        fail_count = sum(assessment.verdict == "fail" for assessment in assessments)
        explanation = create_summary(assessments[0], RunManifest("", study))["explanation"]
        print(f"{label}: {fail_count} of {len(assessments)} studies fail.\n  {explanation[1]}")
        is_expected &= 2 * fail_count > len(assessments)
    return is_expected


def main() -> None:
    measurements = {
        "accuracy": measure_accuracy,
        "false-alarms": measure_false_alarms,
        "detections": measure_detections,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=measurements, help=", ".join(measurements))
    parser.add_argument("--backend", default="stanli", choices=["stanli", "cmdstan"])
    parser.add_argument("--datasets", type=int, default=500, help="For each conjugate model.")
    parser.add_argument("--studies", type=int, default=100, help="For each design or fault.")
    parser.add_argument("--stan-studies", type=int, default=5)
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with create_temp_directory() as directory:
        failed_parts = [
            p for p in arguments.parts if not measurements[p](arguments, Path(directory))
        ]
    if failed_parts:
        raise SystemExit(f"Unexpected results: {', '.join(failed_parts)}")


if __name__ == "__main__":
    main()
