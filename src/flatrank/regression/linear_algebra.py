"""Linear algebra routines and numba decorators that the compiled samplers share."""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

# `reassoc` lets sums vectorise. NaN and infinity keep their IEEE semantics.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}
kernel = njit(cache=True, nogil=True, **_OPTIONS)
# Compiled only as part of a kernel, which shortens compilation. Python callers run it uncompiled.
subroutine = register_jitable(**_OPTIONS)

_MIN_RELATIVE_PIVOT = 1e-13


@kernel
def compute_dot(u: np.ndarray, v: np.ndarray) -> float:
    """Return uᵀ v. For short vectors this is faster than a BLAS call."""
    product_sum = 0.0
    for i in range(len(u)):
        product_sum += u[i] * v[i]
    return product_sum


@kernel
def add_multiple(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    """Add `factor * source` to `target` in place."""
    for i in range(len(source)):
        target[i] += factor * source[i]


@kernel
def take_columns(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    selected = np.empty((len(matrix), len(columns)))
    for i in range(len(matrix)):
        for c in range(len(columns)):
            selected[i, c] = matrix[i, columns[c]]
    return selected


@kernel
def factorise_cholesky(matrix: np.ndarray) -> bool:
    """Overwrite the lower triangle with L, where L Lᵀ = `matrix`.

    Return False if a pivot is below `_MIN_RELATIVE_PIVOT` times its diagonal element.
    """
    size = len(matrix)
    for i in range(size):
        for j in range(i + 1):
            product_sum = 0.0
            for k in range(j):
                product_sum += matrix[i, k] * matrix[j, k]
            remainder = matrix[i, j] - product_sum
            if j < i:
                matrix[i, j] = remainder / matrix[j, j]
            elif remainder > _MIN_RELATIVE_PIVOT * matrix[i, i]:
                matrix[i, i] = np.sqrt(remainder)
            else:
                return False
    return True


@kernel
def solve_lower(lower: np.ndarray, vector: np.ndarray) -> None:
    """Overwrite `vector` with `lower`⁻¹ `vector`."""
    for i in range(len(vector)):
        product_sum = 0.0
        for k in range(i):
            product_sum += lower[i, k] * vector[k]
        vector[i] = (vector[i] - product_sum) / lower[i, i]


@kernel
def solve_lower_transposed(lower: np.ndarray, vector: np.ndarray) -> None:
    """Overwrite `vector` with `lower`⁻ᵀ `vector`."""
    for i in range(len(vector) - 1, -1, -1):
        value = vector[i] = vector[i] / lower[i, i]
        for k in range(i):
            vector[k] -= value * lower[i, k]


@kernel
def draw_gaussian(rng: np.random.Generator, precision: np.ndarray, linear_term: np.ndarray) -> bool:
    """Overwrite `linear_term` with a draw from N(precision⁻¹ linear_term, precision⁻¹).

    `precision` is overwritten with its Cholesky factor. Return False if it is too ill-conditioned.
    Skipping the Gibbs step then adds no bias, because the precision does not depend on the variable
    that the step draws.
    """
    if not factorise_cholesky(precision):
        return False
    solve_lower(precision, linear_term)
    for i in range(len(linear_term)):
        linear_term[i] += rng.standard_normal()
    solve_lower_transposed(precision, linear_term)
    return True
