"""The tables and baselines that the regression benchmarks share."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import RidgeCV


@dataclass(frozen=True)
class RrrDesign:
    """A synthetic table. `signal` is the ratio of the signal's sd to the noise's."""

    n: int
    p: int
    q: int
    rank: int
    signal: float = 1.5
    active: int | None = None  # predictors that matter; all by default
    x_correlation: float = 0.5  # between neighbouring predictors
    noise_correlation: float = 0.0  # between all outcomes

    def draw(self, rng: np.random.Generator, extra: int = 0) -> tuple[np.ndarray, np.ndarray]:
        rows = self.n + extra
        x = rng.standard_normal((rows, self.p))
        for j in range(1, self.p):
            x[:, j] = (
                self.x_correlation * x[:, j - 1] + np.sqrt(1 - self.x_correlation**2) * x[:, j]
            )
        weights = rng.standard_normal((self.p, self.rank))
        weights[rng.permutation(self.p)[self.active or self.p :]] = 0
        # Orthogonal factors of sizes from 1 down to a half, so that the rank is what it says.
        scores = np.linalg.qr(x @ weights).Q * np.linspace(1, 0.5, self.rank)
        mean = scores @ np.linalg.qr(rng.standard_normal((self.q, self.rank))).Q.T
        shared, independent = rng.standard_normal((rows, 1)), rng.standard_normal((rows, self.q))
        noise = (
            np.sqrt(self.noise_correlation) * shared
            + np.sqrt(1 - self.noise_correlation) * independent
        )
        y = self.signal * mean / mean.std() + noise * rng.uniform(0.7, 1.3, self.q)
        return x, (y + rng.normal(0, 5, self.q)) * 10 ** rng.uniform(-1, 2, self.q)


def read_real_tables(directory: Path) -> dict[str, tuple[pd.DataFrame, pd.DataFrame]]:
    """Each subfolder that holds x.csv and y.csv."""
    return {
        path.parent.name: (pd.read_csv(path), pd.read_csv(path.with_name("y.csv")))
        for path in sorted(directory.glob("*/x.csv"))
    }


def predict_ridge(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Predict by ridge regression, with one penalty tuned by leave-one-out cross-validation."""
    return _predict_standardised(lambda *_: RidgeCV(alphas=np.logspace(-4, 4, 41)), x, y, new)


def predict_baselines(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> dict[str, np.ndarray]:
    return {"ridge": predict_ridge(x, y, new), "PLS": _predict_standardised(_tune_pls, x, y, new)}


def _tune_pls(x: np.ndarray, y: np.ndarray) -> PLSRegression:
    inner = [np.arange(len(x)) % 5 == fold for fold in range(5)]
    max_components = min(10, *(np.linalg.matrix_rank(x[~h] - x[~h].mean(axis=0)) for h in inner))

    def compute_error(components: int) -> float:
        model = PLSRegression(components, scale=False)
        return sum(np.sum((model.fit(x[~h], y[~h]).predict(x[h]) - y[h]) ** 2) for h in inner)

    return PLSRegression(min(range(1, max_components + 1), key=compute_error), scale=False)


def _predict_standardised(
    create_model, x: np.ndarray, y: np.ndarray, new: np.ndarray
) -> np.ndarray:
    """Fit `create_model(x, y)` to the standardised complete rows, and predict in y's units."""
    x_mean, x_sd = x.mean(axis=0), np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
    y_mean, y_sd = np.nanmean(y, axis=0), np.nanstd(y, axis=0)
    complete = ~np.isnan(y).any(axis=1)
    x, y = ((x - x_mean) / x_sd)[complete], ((y - y_mean) / y_sd)[complete]
    predicted = create_model(x, y).fit(x, y).predict((new - x_mean) / x_sd)
    return predicted.reshape(len(new), -1) * y_sd + y_mean
