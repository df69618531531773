"""Tables from the prior of `flatrank fit`'s models. It shares no code with their sampler."""

from typing import Any

import numpy as np
from regression_noise import draw_noise_covariance
from scipy import stats

Values = dict[str, Any]


def draw(rng: np.random.Generator, data: Values) -> tuple[Values, Values]:
    """The number of rows varies, so that tables both wider and taller than square are fitted.

    The screening of a real table is imitated at random: `protected` marks cells that cannot be
    outliers, and `gaussian` replaces the Student-t noise.
    """
    p, c, k = data["p"], data["c"], data["k"]
    n = int(rng.choice(data["rows"]))
    common = rng.uniform(0, 0.98)
    x = np.sqrt(common) * rng.normal(size=(n, 1)) + np.sqrt(1 - common) * rng.normal(size=(n, p))
    x = stats.zscore(x)

    if data["horseshoe"]:
        local = np.abs(rng.standard_cauchy(p))
        density = abs(rng.standard_cauchy()) / np.sqrt(p)
        scale = abs(rng.standard_cauchy()) * 2.5 / np.sqrt(k * np.sqrt(p))
        sd = (scale**-2 + (scale * density * local) ** -2) ** -0.5
    else:
        local = np.abs(rng.normal(size=p))
        density = abs(rng.standard_cauchy())
        scale = abs(rng.standard_cauchy()) * 2.5 / np.sqrt(k * p)
        sd = scale * local ** (1 / (1 + density))
    loadings = rng.normal(size=(k, c))
    coefficients = sd[:, None] * rng.normal(size=(p, k)) @ loadings

    covariance = draw_noise_covariance(rng, c, is_wide=p >= n - 1)
    is_gaussian, nu_excess = rng.random() < 0.25, rng.gamma(2, 10)
    nu = (1e6 if is_gaussian else 4 * c) + nu_excess
    intercept = rng.multivariate_normal(np.zeros(c), 100 * covariance)
    noise = stats.multivariate_t.rvs(np.zeros(c), covariance, df=nu, size=n, random_state=rng)
    y = intercept + x @ coefficients + noise

    is_protected = rng.random((n, c)) < 0.1
    outlier_rate = rng.beta(1, 199)
    y = np.where(
        ~is_protected & (rng.random((n, c)) < outlier_rate), 3 * rng.standard_cauchy((n, c)), y
    )
    y[rng.random((n, c)) < data["missing"]] = np.nan
    truth = {"C": coefficients, "intercept": intercept, "Sigma": covariance, "lambda": local}
    truth |= {
        "nu_excess": nu_excess,
        "scale": scale,
        "density": density,
        "outlier_rate": outlier_rate,
    }
    return truth, {
        "X": x,
        "Y": y,
        "protected": is_protected.astype(int),
        "gaussian": int(is_gaussian),
    }


def compute_derived(values: Values, data: Values) -> Values:
    """Quantities that involve the data and all parameters at once, and so catch subtler faults."""
    fitted = data["X"] @ values["C"]
    residuals = np.nan_to_num(data["Y"] - values["intercept"] - fitted)
    distances = np.sum(residuals @ np.linalg.inv(values["Sigma"]) * residuals, axis=1)
    return {
        "misfit": np.log1p(distances / (4 * data["c"] + values["nu_excess"])).sum(),
        "log_determinant": np.linalg.slogdet(values["Sigma"])[1],
        "singular_value": np.linalg.svd(fitted, compute_uv=False)[: data["k"]],
    }
