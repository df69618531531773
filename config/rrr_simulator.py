"""Prior draws and data for the reduced-rank regression of Files, Strelioff and Bonnevie 2019.

The Stan programs state a density for L. This module does not use it: it factors a Gaussian
matrix, so a calibration study tests that density.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np


def draw(
    rng: np.random.Generator, data: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the truth and the data (X, Y) for the sizes n, p, c and k in `data`."""
    n, p, c, k = (data[size] for size in ("n", "p", "c", "k"))
    if min(n, p, c, k) < 1:
        raise ValueError(f"n, p, c and k must each be at least 1, but are {n}, {p}, {c} and {k}")
    if k > min(p, c):
        raise ValueError(f"the rank k = {k} is above min(p, c) = {min(p, c)}")

    scales = np.abs(rng.standard_normal(p))
    B = rng.standard_normal((p, k))
    A = rng.standard_normal((c, k))
    nu = rng.gamma(shape=2, scale=10)
    sigma = abs(rng.standard_normal())
    X = rng.standard_normal((n, p))
    Y = (X * scales) @ B @ A.T + sigma * rng.standard_t(nu, size=(n, c))

    L, Q = _factor_lq(B)
    truth = {"lambda": scales, "L": L, "Ahat": Q @ A.T, "nu": nu, "sigma": sigma}
    return truth, {"X": X, "Y": Y}


def _factor_lq(B: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Factor B = L Q: L lower trapezoidal with a positive diagonal, Q orthogonal."""
    q, r = np.linalg.qr(B.T)
    signs = np.sign(np.diag(r))
    return np.tril(r.T * signs), (q * signs).T
