"""Runs every example of a bug and its correct model, and counts the simulations that a bug needs.

That count is the smallest size at which four in five studies fail. Those studies are disjoint parts
of one larger study. The figures of the gallery are written to docs/explanation/gallery/.
"""

import argparse
import runpy
from dataclasses import replace
from pathlib import Path

from flatrank.analysis.selection import StopReason
from flatrank.analysis.verdict import Assessment
from flatrank.reporting import evidence_plots, rank_plots
from flatrank.reporting.compact_grid import draw_compact_grid
from flatrank.reporting.style import use_figure_style
from flatrank.reporting.summary import create_summary
from flatrank.simulation.in_process import run_study_in_process
from flatrank.storage.manifest import RunManifest
from flatrank.study.loading import read_study

ROOT = Path(__file__).parents[1]
FIGURE_DIRECTORY = ROOT / "docs" / "explanation" / "gallery"
EXAMPLE_NAMES = [
    *("bivariate_normal", "ordered_simplex", "gamma_rate", "regression", "change_point"),
    *("mixture", "heavy_tails", "eight_schools", "rrr_priors"),
]
STUDY_SIZES = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 341, 512, 1024)
MAX_STUDY_COUNT = 40
# Bugs that need few simulations, or have slow fits, get fewer than 1,024.
SIMULATION_COUNTS = {
    **dict.fromkeys(["labels_switch", "centred", "weights_swapped"], 64),
    **dict.fromkeys(["scale_for_rate", "wrong_index", "sigma_prior"], 128),
    "no_diagonal_term": 192,
}
EVIDENCE_PLOTS = {
    "no_likelihood": evidence_plots.plot_associations,
    "first_ignored": evidence_plots.plot_associations,
    "wrong_index": evidence_plots.plot_associations,
    "no_prior": evidence_plots.plot_associations,
    "no_correlation": evidence_plots.plot_pairs,
}


def count_required_simulations(assessment: Assessment) -> int | None:
    records = assessment.records.select_rows(assessment.used_mask)
    for size in (size for size in STUDY_SIZES if size <= len(records)):
        study = replace(assessment.study, simulations=size)
        starts = range(0, len(records) - size + 1, size)[:MAX_STUDY_COUNT]
        miss_count = 0
        for start in starts:
            part = records.select_rows(slice(start, start + size))
            miss_count += Assessment(study, part, StopReason.FINISHED).verdict != "fail"
            if 5 * miss_count > len(starts):
                break
        else:
            return size
    return None


def save_gallery_figure(assessment: Assessment, name: str) -> None:
    if name in EVIDENCE_PLOTS:
        plot = EVIDENCE_PLOTS[name](assessment, assessment.findings)
    else:
        plot = rank_plots.plot_rank_histograms(assessment, assessment.severity_order[:3].tolist())
    with use_figure_style():
        figure = draw_compact_grid(replace(plot, panels=plot.panels[:3]))
        figure.savefig(FIGURE_DIRECTORY / f"{name}.png", dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="*", default=EXAMPLE_NAMES)
    parser.add_argument("--pattern", default="*", help="Selects study files by their stem.")
    arguments, unexpected_labels = parser.parse_args(), []
    runpy.run_path(str(ROOT / "examples" / "rrr_priors" / "write_studies.py"))
    for example in arguments.examples:
        for path in sorted((ROOT / "examples" / example).glob(f"{arguments.pattern}.yaml")):
            keys = {"simulations": SIMULATION_COUNTS.get(path.stem, 1024), "stop_early": False}
            assessment = run_study_in_process(read_study(path, keys))
            summary = create_summary(assessment, RunManifest("", assessment.study))
            label = f"{example}/{path.stem}"
            print(f"\n{label}: {assessment.verdict}", *summary["explanation"], sep="\n", flush=True)
            if (assessment.verdict == "pass") != (path.stem == "right"):
                unexpected_labels.append(label)
            if assessment.verdict == "fail":
                print(f"Simulations needed: {count_required_simulations(assessment)}", flush=True)
                save_gallery_figure(assessment, path.stem)
    if unexpected_labels:
        raise SystemExit(f"Unexpected verdicts: {', '.join(unexpected_labels)}")


if __name__ == "__main__":
    main()
