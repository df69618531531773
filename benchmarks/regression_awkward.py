"""Held-out error relative to ridge, and coverage of a group effect, on awkward designs.

python benchmarks/regression_awkward.py [--replicates N] [--only NAME...]

Errors are squared errors on 1,000 new rows, over each outcome's variance, averaged over outcomes.
"""

import argparse
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from regression_tables import predict_ridge

from flatrank.regression.registry import DEFAULT_MODEL, create_estimator

NEW_ROW_COUNT = 1000


@dataclass(frozen=True)
class AwkwardDesign:
    """One factor of `p` normal predictors drives `q` outcomes. Outcome 0 is the awkward one."""

    n: int = 60
    p: int = 4
    q: int = 3
    signal: float = 1.0  # the factor's sd, in noise sd
    group_fraction: float = 0.0
    group_effect: float = 0.0  # on outcome 0, in noise sd
    distribution: str = "normal"  # of outcome 0
    noise_correlation: float = 0.0
    noise_df: float = np.inf  # of a Student-t scale that a row's outcomes share

    def draw(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return X and Y: `n` training rows, then the new rows. A group is the last column of X."""
        rng = np.random.default_rng([seed, self.n, self.p, self.q, int(self.group_effect)])
        row_count = self.n + NEW_ROW_COUNT
        x, weights = rng.normal(size=(row_count, self.p)), rng.normal(size=self.p)
        factor = self.signal * x @ weights / np.linalg.norm(weights)
        noise = np.sqrt(1 - self.noise_correlation) * rng.normal(size=(row_count, self.q))
        noise += np.sqrt(self.noise_correlation) * rng.normal(size=(row_count, 1))
        if np.isfinite(self.noise_df):
            noise /= np.sqrt(rng.chisquare(self.noise_df, (row_count, 1)) / self.noise_df)
        y = np.outer(factor, rng.choice([-1, 1], self.q) * rng.uniform(0.5, 1.2, self.q)) + noise
        z = y[:, 0] / y[:, 0].std()
        y[:, 0] = {
            "normal": y[:, 0],
            "lognormal": np.exp(z),
            "counts": rng.poisson(np.exp(z)),
            "zero-inflated": (z > 0.8) * rng.gamma(2, 100, row_count),
            "rare binary": z > np.quantile(z[: self.n], 0.95),
            "binary": z > 0,
        }[self.distribution]
        if self.group_fraction:
            in_group = rng.random(row_count) < self.group_fraction
            in_group[: self.n] = np.arange(self.n) < round(self.group_fraction * self.n)
            y[:, 0] += self.group_effect * in_group
            x = np.column_stack([x, in_group])
        return x, y


DESIGNS = {
    **{
        f"group {fraction:.0%}, {effect} sd": AwkwardDesign(
            group_fraction=fraction, group_effect=effect
        )
        for fraction in (0.05, 0.15, 0.25)
        for effect in (5, 20, 100)
    },
    "group 10%, 30 sd, 20 predictors": AwkwardDesign(60, 20, 6, 1, 0.1, 30),
    "group 10%, 30 sd, 80 predictors": AwkwardDesign(40, 80, 3, 1, 0.1, 30),
    **{
        name: AwkwardDesign(n=100, distribution=name)
        for name in ("lognormal", "counts", "zero-inflated", "rare binary", "binary")
    },
    "shared noise": AwkwardDesign(40, 10, 6, noise_correlation=0.8),
    "shared noise, 60 predictors": AwkwardDesign(40, 60, 20, noise_correlation=0.6),
    "no signal": AwkwardDesign(40, 6, 3, signal=0),
    "no signal, shared noise": AwkwardDesign(40, 60, 20, signal=0, noise_correlation=0.6),
}
MANY_OUTCOMES = AwkwardDesign(60, 150, 80, noise_correlation=0.5, noise_df=4)


def run_replicate(design: AwkwardDesign, seed: int, model: str, **parameters) -> dict[str, float]:
    x, y = design.draw(seed)
    n = design.n
    estimator = create_estimator(model).set_params(**parameters).fit(x[:n], y[:n])
    predictions = {"error": estimator.predict(x[n:]), "ridge": predict_ridge(x[:n], y[:n], x[n:])}
    result = {
        name: np.mean((predicted - y[n:]) ** 2 / y[n:].var(axis=0))
        for name, predicted in predictions.items()
    }
    effect = estimator.coefficients().loc[(f"x{x.shape[1] - 1}", "y0")]
    is_covered = effect["lower"] <= design.group_effect <= effect["upper"]
    mean_error = (estimator.predict(x[:n])[:, 0].mean() - y[:n, 0].mean()) / y[:n, 0].std()
    return result | {
        "coverage": is_covered if design.group_fraction else np.nan,
        "mean bias": mean_error,
        "rank 0": estimator.rank_ == 0,
        "converged": estimator.converged_,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--replicates", type=int, default=10)
    parser.add_argument("--max-sweeps", type=int, help="stop the chains early, to save time")
    parser.add_argument("--only", nargs="+", metavar="NAME", default=list(DESIGNS))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    parameters = {"max_sweeps": options.max_sweeps} if options.max_sweeps else {}
    for name in options.only:
        results = [
            run_replicate(DESIGNS[name], seed, options.model, **parameters)
            for seed in range(options.replicates)
        ]
        means = pd.DataFrame(results).astype(float).mean()
        means["ratio"] = means["error"] / means["ridge"]
        print(f"{name:32}", *(f"{key} {value:.3f} " for key, value in means.items()), flush=True)


if __name__ == "__main__":
    main()
