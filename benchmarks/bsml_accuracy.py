"""The sparse regression beside MultiTaskLassoCV.

python benchmarks/bsml_accuracy.py paper      error of C, rank and selection on the paper's design
python benchmarks/bsml_accuracy.py others     the same on other designs
python benchmarks/bsml_accuracy.py null       how often nothing is selected from pure noise
python benchmarks/bsml_accuracy.py tables DATA --only yeast cookie     cross-validated error
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from bsml_designs import NO_SIGNAL, OTHERS, PAPER, BsmlDesign
from regression_accuracy import evaluate_model, generate_folds
from regression_tables import read_real_tables
from sklearn.linear_model import MultiTaskLassoCV

from flatrank import SparseReducedRankRegression


def run_replicate(design: BsmlDesign, seed: int, parameters: dict) -> dict[str, float]:
    x, y, truth = design.draw(seed)
    fit = SparseReducedRankRegression(**parameters).fit(x, y)
    estimates = {
        "bsml": fit.coef_.T,
        "bsml, sparse": fit.sparse_coef_.T,
        "lasso": MultiTaskLassoCV().fit(x, y).coef_.T,
    }
    active = truth.any(axis=1)
    return {
        name: 1e4 * np.mean((estimates - truth) ** 2) for name, estimates in estimates.items()
    } | {
        "true rank": fit.rank_ == design.rank,
        "sensitivity": fit.support_[active].mean() if active.any() else np.nan,
        "specificity": 1 - fit.support_[~active].mean(),
        "converged": fit.converged_,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["paper", "others", "null", "tables"])
    parser.add_argument("data", type=Path, nargs="?", help="holds NAME/x.csv and NAME/y.csv")
    parser.add_argument("--replicates", type=int, default=10)
    parser.add_argument("--shrinkage", default="rows")
    parser.add_argument("--max-sweeps", type=int, help="stop the chains early, to save time")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    parameters = {"shrinkage": options.shrinkage}
    if options.max_sweeps:
        parameters["max_sweeps"] = options.max_sweeps
    if options.part == "tables":
        if options.data is None:
            parser.error("'tables' needs the data folder")
        tables = read_real_tables(options.data)
        for name in options.only or tables:
            x, y = tables[name]
            print(
                name,
                evaluate_model(generate_folds(x, y.to_numpy(float), False), "bsml", **parameters),
            )
        return
    if options.part == "null":
        for name in options.only or NO_SIGNAL:
            tables = (NO_SIGNAL[name].draw(seed)[:2] for seed in range(options.replicates))
            fits = (SparseReducedRankRegression(**parameters).fit(x, y) for x, y in tables)
            print(name, "selected:", [len(fit.selected_) for fit in fits], flush=True)
        return
    print("Means over replicates. Errors are mean squared errors of C, times 10,000.")
    designs = PAPER if options.part == "paper" else OTHERS
    for name in options.only or designs:
        rows = [
            run_replicate(designs[name], seed, parameters) for seed in range(options.replicates)
        ]
        means = pd.DataFrame(rows).mean()
        means["bsml / lasso"] = means["bsml"] / means["lasso"]
        print(means.to_frame(name).T.to_string(float_format="%.4g"), flush=True)


if __name__ == "__main__":
    main()
