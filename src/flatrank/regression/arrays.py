"""Array operations written as loops, which numba compiles faster than numpy expressions."""

import numpy as np

from flatrank.regression.linear_algebra import subroutine


@subroutine
def scale_vector(values: np.ndarray, factor: float) -> None:
    for i in range(len(values)):
        values[i] *= factor


@subroutine
def copy_matrix(target: np.ndarray, source: np.ndarray) -> None:
    for row in range(len(source)):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]


@subroutine
def scale_rows(matrix: np.ndarray, factors: np.ndarray) -> np.ndarray:
    scaled = matrix.copy()
    for row in range(len(scaled)):
        scale_vector(scaled[row], factors[row])
    return scaled


@subroutine
def decompose_symmetric(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues, clipped at 0, and the eigenvectors (as rows) of `symmetric`."""
    values, vectors = np.linalg.eigh(symmetric)
    for i in range(len(values)):
        values[i] = max(values[i], 0.0)
    return values, vectors.T.copy()


@subroutine
def draw_normal_matrix(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    draws = np.empty((rows, columns))
    for row in range(rows):
        for column in range(columns):
            draws[row, column] = rng.standard_normal()
    return draws
