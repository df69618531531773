"""Prediction error, interval coverage and rank choice, beside ridge and PLS.

python benchmarks/regression_accuracy.py tables DATA [--outliers]
python benchmarks/regression_accuracy.py synthetic
python benchmarks/regression_accuracy.py rank
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from regression_tables import RrrDesign, predict_baselines, read_real_tables

from flatrank.regression.registry import DEFAULT_MODEL, create_estimator

FOLDS = 10
NEW_ROWS = 300
SYNTHETIC = {
    "tiny": RrrDesign(15, 4, 3, 1, signal=1),
    "small, weak": RrrDesign(25, 8, 4, 2, signal=0.5),
    "no signal": RrrDesign(30, 10, 4, 1, signal=0),
    "full rank": RrrDesign(50, 10, 6, 6, signal=0.8),
    "one outcome": RrrDesign(40, 20, 1, 1),
    "many outcomes": RrrDesign(40, 8, 20, 3, signal=1),
    "shared noise": RrrDesign(40, 15, 6, 2, signal=0.7, noise_correlation=0.8),
    "wide, dense": RrrDesign(40, 100, 4, 2, signal=2),
    "wide, sparse": RrrDesign(40, 100, 4, 2, signal=2, active=5),
    "wide, collinear": RrrDesign(40, 150, 4, 3, signal=2, x_correlation=0.98),
    "wide, shared noise": RrrDesign(
        40, 100, 6, 2, signal=1, x_correlation=0.95, noise_correlation=0.8
    ),
}
CLEAR_RANKS = [
    RrrDesign(n, p, q, rank, signal=2, x_correlation=x_correlation, noise_correlation=shared)
    for n, p, q, x_correlation, shared in [
        (40, 6, 5, 0, 0),
        (100, 12, 8, 0.5, 0),
        (100, 12, 8, 0.5, 0.5),
        (200, 8, 6, 0, 0),
        (50, 80, 6, 0.95, 0),
    ]
    for rank in (1, 2, 3, 4)
]

# Training predictors and outcomes, the new ones, and the sd in which errors are counted.
Split = tuple[pd.DataFrame, np.ndarray, pd.DataFrame, np.ndarray, np.ndarray]


def add_outliers(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """5% of the cells are moved by 5 to 15 sd, either way."""
    shifts = rng.choice([-1, 1], y.shape) * rng.uniform(5, 15, y.shape) * np.nanstd(y, axis=0)
    return y + shifts * (rng.permutation(y.size) < round(0.05 * y.size)).reshape(y.shape)


def generate_folds(x: pd.DataFrame, y: np.ndarray, outliers: bool) -> Iterator[Split]:
    """Row i is in fold i mod 10. Outliers are put into the training rows only."""
    training = add_outliers(y, np.random.default_rng(1)) if outliers else y
    for fold in range(FOLDS):
        is_held_out = np.arange(len(x)) % FOLDS == fold
        yield (
            x[~is_held_out],
            training[~is_held_out],
            x[is_held_out],
            y[is_held_out],
            np.nanstd(y[~is_held_out], axis=0),
        )


def generate_replicates(design: RrrDesign, count: int) -> Iterator[Split]:
    for seed in range(count):
        x, y = design.draw(np.random.default_rng(seed), NEW_ROWS)
        n = design.n
        yield pd.DataFrame(x[:n]), y[:n], pd.DataFrame(x[n:]), y[n:], y.std(axis=0)


def evaluate_model(splits: Iterator[Split], model: str, **parameters: int) -> dict[str, object]:
    errors: dict[str, list[np.ndarray]] = {model: [], "ridge": [], "PLS": []}
    covered, converged, ranks = [], [], []
    for x, y, new_x, new_y, sd in splits:
        fit = create_estimator(model).set_params(**parameters).fit(x, y)
        both = pd.concat([x, new_x])
        both = both.fillna(dict.fromkeys(both.select_dtypes(exclude="number"), "NA"))
        coded = pd.get_dummies(both, drop_first=True).to_numpy(float)
        predictions = {model: fit.predict(new_x)} | predict_baselines(
            coded[: len(x)], y, coded[len(x) :]
        )
        is_observed = ~np.isnan(new_y)
        for name, predicted in predictions.items():
            errors[name].append(((predicted - new_y) / sd)[is_observed] ** 2)
        lower, upper = fit.predict_interval(new_x)
        covered.append(((lower <= new_y) & (new_y <= upper))[is_observed])
        converged.append(fit.converged_)
        ranks.append(fit.rank_)
    means = {name: round(float(np.concatenate(parts).mean()), 4) for name, parts in errors.items()}
    return means | {
        "ratio": round(means[model] / min(means["ridge"], means["PLS"]), 3),
        "coverage": round(float(np.concatenate(covered).mean()), 3),
        "converged": f"{sum(converged)}/{len(converged)}",
        "ranks": f"{min(ranks)}-{max(ranks)}",
    }


def find_ranks(model: str, count: int) -> None:
    right = 0
    for index, design in enumerate(CLEAR_RANKS):
        tables = (design.draw(np.random.default_rng([index, seed])) for seed in range(count))
        # The rank is chosen before the final sampling, so that can be cut short.
        estimates = [create_estimator(model).set_params(max_sweeps=1).fit(*t).rank_ for t in tables]
        right += estimates.count(design.rank)
        print(design, estimates, flush=True)
    print(f"Right in {right} of {count * len(CLEAR_RANKS)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["tables", "synthetic", "rank"])
    parser.add_argument("data", type=Path, nargs="?", help="holds NAME/x.csv and NAME/y.csv")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--outliers", action="store_true")
    parser.add_argument("--replicates", type=int, default=10)
    parser.add_argument("--max-sweeps", type=int, help="stop the chains early, to save time")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.part == "rank":
        return find_ranks(options.model, options.replicates)
    if options.part == "synthetic":
        cases = {
            name: generate_replicates(design, options.replicates)
            for name, design in SYNTHETIC.items()
        }
    elif options.data is None:
        parser.error("'tables' needs the data directory")
    else:
        tables = read_real_tables(options.data).items()
        cases = {
            name: generate_folds(x, y.to_numpy(float), options.outliers) for name, (x, y) in tables
        }
    parameters = {"max_sweeps": options.max_sweeps} if options.max_sweeps else {}
    for name in options.only or cases:
        print(f"{name:20}", evaluate_model(cases[name], options.model, **parameters), flush=True)


if __name__ == "__main__":
    main()
