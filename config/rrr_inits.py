"""Initial values for stan/rrr_direct.stan, by the method of Files, Strelioff and Bonnevie 2019."""

from collections.abc import Mapping
from typing import Any

import numpy as np

# The report jitters its initial values but does not state the standard deviation.
JITTER_SD = 0.1
# Keeps an initial value inside its constraint when least squares returns exactly 0.
MIN_SCALE = 1e-6


def draw_inits(rng: np.random.Generator, data: Mapping[str, Any]) -> dict[str, Any]:
    """Split the least-squares coefficients into row scales and LQ factors, then add jitter."""
    X, Y = np.asarray(data["X"], dtype=float), np.asarray(data["Y"], dtype=float)
    c, k = data["c"], data["k"]
    coefficients = np.linalg.pinv(X) @ Y
    # With c = 1 the standard deviation is undefined, so use the absolute value.
    scales = coefficients.std(axis=1, ddof=1) if c > 1 else np.abs(coefficients[:, 0])
    scales = np.maximum(scales, MIN_SCALE)

    q, r = np.linalg.qr(coefficients.T / scales)
    signs = np.where(np.diag(r)[:k] < 0, -1, 1)
    factor_scale = np.sqrt(k * c)
    L = r[:k].T * signs / factor_scale
    Ahat = (q[:, :k] * signs).T * factor_scale
    np.fill_diagonal(L, np.maximum(np.diag(L), MIN_SCALE))

    def add_jitter(value: np.ndarray) -> np.ndarray:
        # A positive multiplier preserves signs and zeros.
        return value * rng.lognormal(sigma=JITTER_SD, size=value.shape)

    return {"lambda": add_jitter(scales), "L": add_jitter(L), "Ahat": add_jitter(Ahat)}
