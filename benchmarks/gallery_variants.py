"""Checks the gallery's verdicts under settings such as `backend=cmdstan` or `protocol=quick`.

Studies stop as soon as they fail. A correct model must pass, and a wrong one must not.
"""

import argparse
import runpy

from gallery import EXAMPLE_NAMES, ROOT

from flatrank.core.errors import InputError
from flatrank.simulation.in_process import run_study_in_process
from flatrank.study.document import parse_settings
from flatrank.study.loading import read_study

SAMPLER_FAULTS = ("centred", "mean_field")  # their models are correct


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="+", metavar="KEY=VALUE", help="Each is one variant.")
    parser.add_argument("--examples", nargs="+", default=EXAMPLE_NAMES)
    parser.add_argument("--correct-simulations", type=int, default=1024)
    arguments, unexpected_labels = parser.parse_args(), []
    runpy.run_path(str(ROOT / "examples" / "rrr_priors" / "write_studies.py"))
    for path in (p for e in arguments.examples for p in sorted(ROOT.glob(f"examples/{e}/*.yaml"))):
        for setting in arguments.settings:
            label = f"{path.parent.name}/{path.stem}, {setting}"
            keys = parse_settings([setting]) | {"stop_early": True}
            if path.stem == "right":
                keys["simulations"] = arguments.correct_simulations
            try:
                assessment = run_study_in_process(study := read_study(path, keys))
            except InputError as error:
                print(f"| {label} | does not apply: {error} |", flush=True)
                continue
            print(f"| {label} | {assessment.verdict} | {len(assessment.records)} |", flush=True)
            is_correct = path.stem == "right" or (
                study.protocol.is_quick and path.stem in SAMPLER_FAULTS
            )
            if (assessment.verdict == "pass") != is_correct:
                unexpected_labels.append(label)
    if unexpected_labels:
        raise SystemExit(f"Unexpected verdicts: {'; '.join(unexpected_labels)}")


if __name__ == "__main__":
    main()
