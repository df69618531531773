"""Tables from the prior of `flatrank fit --model bsml`. It shares no code with that sampler."""

from typing import Any

import numpy as np
from regression_noise import draw_noise_covariance

Values = dict[str, Any]


def draw(rng: np.random.Generator, data: Values) -> tuple[Values, Values]:
    n, p, q = data["n"], data["p"], data["q"]
    x = _draw_predictors(rng, n, p)
    local = np.abs(rng.standard_cauchy((p, q if data["entrywise"] else 1)))
    b = rng.normal(0, local * np.abs(rng.standard_cauchy(q)))
    coefficients = b @ rng.normal(size=(q, q)).T
    is_correlated = rng.random() >= data["diagonal"]
    covariance = draw_noise_covariance(rng, q, p >= n - 1, is_correlated)
    intercept = rng.normal(0, 1e7, q)  # stands in for their flat prior
    y = intercept + x @ coefficients + rng.multivariate_normal(np.zeros(q), covariance, n)
    if rng.random() < data["incomplete"]:
        y.flat[rng.choice(y.size, 3, replace=False)] = np.nan
    # Ranks are also tested against the data, and in Y the intercepts dominate.
    centred = np.nan_to_num(y - np.nanmean(y, axis=0))
    truth = {"C": coefficients, "intercept": intercept, "Sigma": covariance}
    return truth, {"correlated": int(is_correlated), "centred": centred, "X": x, "Y": y}


def compute_derived(values: Values, data: Values) -> Values:
    errors = np.nan_to_num(data["Y"] - values["intercept"] - data["X"] @ values["C"])
    log_determinant = np.linalg.slogdet(values["Sigma"])[1]
    square_sum = np.sum(errors @ np.linalg.inv(values["Sigma"]) * errors)
    return {
        "singular_value": np.linalg.svd(values["C"], compute_uv=False),
        "log_likelihood": -(square_sum + len(errors) * log_determinant) / 2,
    }


def _draw_predictors(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
    """Correlated, off centre, and with one near duplicate.

    Their scale varies, so that the prior gives anything from a few predictors that stand out of
    the noise to many that dominate it.
    """
    common = rng.uniform(0, 0.7)
    x = np.sqrt(common) * rng.normal(size=(n, 1)) + np.sqrt(1 - common) * rng.normal(size=(n, p))
    x[:, 1] = -x[:, 0] + 0.1 * rng.normal(size=n)
    return 10 ** rng.uniform(-2.5, 0) * (x + 0.3)
