"""What each protocol catches among wrong programs that are made from right ones by rule.

Each study has `stop_early`, and its cost is CPU time. A mutant counts only if it is valid Stan and
its gradient differs from the right program's.
"""

import argparse
import os
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

import numpy as np
from mutation_rules import generate_mutants
from timing import ROOT

from flatrank.backends.registry import get_stan_backend
from flatrank.core.errors import InputError
from flatrank.core.types import FitError
from flatrank.simulation.in_process import run_study_in_process
from flatrank.simulation.runner import SimulationRunner
from flatrank.study.loading import read_study

EXAMPLES = "bivariate_normal change_point eight_schools gamma_rate heavy_tails mixture"
EXAMPLES += " regression"
STUDIES = {ROOT / "examples" / name / "right.yaml": {} for name in EXAMPLES.split()}
STUDIES[ROOT / "examples/varying_intercepts/right.yaml"] = {"data": {"N": 500, "J": 50}}
STUDIES |= {
    ROOT / f"benchmarks/models/{name}.yaml": {} for name in ("autoregression", "item_response")
}


def changes_posterior(runner: SimulationRunner, mutant_study, directory: Path) -> bool:
    source = Path(mutant_study.model)
    engines = [
        runner.sampler.engine,
        get_stan_backend(mutant_study).create_engine(source, mutant_study, directory),
    ]
    try:
        for dataset in map(runner.simulate_dataset, range(3)):
            for engine in engines:
                engine.bind_data(dataset.data)
            if not np.allclose(*(engine.compute_gradient(dataset.truth) for engine in engines)):
                return True
    except FitError:
        return True
    return False


def run_mutant(study_path: Path, keys: dict) -> tuple[str, int, float]:
    """Return the verdict, the number of simulations and the CPU seconds."""
    start_seconds = sum(os.times()[:4])
    try:
        assessment = run_study_in_process(read_study(study_path, keys | {"stop_early": True}))
        verdict, simulation_count = assessment.verdict, len(assessment.records)
    except InputError:
        verdict, simulation_count = "error", 0
    return verdict, simulation_count, sum(os.times()[:4]) - start_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full-every", type=int, default=1, help="Fit every n-th mutant in full.")
    arguments, results, skipped = parser.parse_args(), defaultdict(list), Counter()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for study_path, keys in STUDIES.items():
            study = read_study(study_path, keys | {"backend": "stanli"})
            runner = SimulationRunner(study, directory)
            for rule, line, program in generate_mutants(Path(study.model).read_text()):
                (directory / "mutant.stan").write_text(program)
                mutant_keys = keys | {"backend": "stanli", "model": str(directory / "mutant.stan")}
                try:
                    if not changes_posterior(
                        runner, read_study(study_path, mutant_keys), directory
                    ):
                        skipped["same posterior"] += 1
                        continue
                except InputError:
                    skipped["not valid Stan"] += 1
                    continue
                is_fitted = len(results["quick"]) % arguments.full_every == 0
                for protocol in ["quick", "default"] if is_fitted else ["quick"]:
                    result = run_mutant(study_path, mutant_keys | {"protocol": protocol})
                    results[protocol].append(result)
                    print(f"{study.name}, {rule}, {protocol}: {result[0]} after {result[1]} "
                          f"in {result[2]:.1f} s: {line}", flush=True)  # fmt: skip
    print(f"Skipped: {dict(skipped)}")
    results["quick, on the same mutants"] = results["quick"][:: arguments.full_every]
    for protocol, rows in results.items():
        verdicts, counts, seconds = zip(*rows, strict=True)
        print(f"| {protocol} | {dict(Counter(verdicts))} | {median(counts):.0f} simulations "
              f"| {median(seconds):.1f} s | {sum(seconds):.0f} s in all |")  # fmt: skip


if __name__ == "__main__":
    main()
