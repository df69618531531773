"""Projection of true values onto the equality constraints of Stan's constrained types."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from flatrank.core.errors import InputError
from flatrank.core.types import Values
from flatrank.core.variables import to_numeric_array
from flatrank.stan.parser import DIMENSION_COUNTS
from flatrank.stan.program import Declaration

# Covers float32 and values that were rounded to 4 decimals. Stan's own tolerance is 1e-8.
_ROUNDING_TOLERANCE = 1e-3


def _normalize_sum(x: np.ndarray, axis: int = -1) -> np.ndarray:
    return x / x.sum(axis=axis, keepdims=True)


def _normalize_length(x: np.ndarray) -> np.ndarray:
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def _center_values(x: np.ndarray, axis: int = -1) -> np.ndarray:
    return x - x.mean(axis=axis, keepdims=True)


def _symmetrize_matrix(x: np.ndarray) -> np.ndarray:
    return (x + x.swapaxes(-1, -2)) / 2


# For each type: its constraint in words, and the projection onto it.
_PROJECTIONS: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    "simplex": ("sum to 1", _normalize_sum),
    "row_stochastic_matrix": ("have rows that sum to 1", _normalize_sum),
    "column_stochastic_matrix": ("have columns that sum to 1", lambda x: _normalize_sum(x, -2)),
    "unit_vector": ("have length 1", _normalize_length),
    "sum_to_zero_vector": ("sum to 0", _center_values),
    "sum_to_zero_matrix": (
        "have rows and columns that sum to 0",
        lambda x: _center_values(_center_values(x), -2),
    ),
    "cov_matrix": ("be symmetric", _symmetrize_matrix),
    "corr_matrix": (
        "be symmetric with a diagonal of ones",
        lambda x: np.where(np.eye(x.shape[-1], dtype=bool), 1, _symmetrize_matrix(x)),
    ),
    "cholesky_factor_cov": ("be lower triangular", np.tril),
    "cholesky_factor_corr": (
        "be lower triangular with rows of length 1",
        lambda x: _normalize_length(np.tril(x)),
    ),
}


def project_onto_constraints(
    truth: Mapping[str, Any], declarations: Mapping[str, Declaration]
) -> Values:
    """Return `truth` with the rounding errors in its constrained parameters removed.

    Raise `InputError` if one is further from its type than rounding explains. Bounds and order are
    not checked: a truth that violates them is evidence against the model.
    """
    projected = dict(truth)
    for name, declaration in declarations.items():
        if name not in truth or declaration.type_name not in _PROJECTIONS:
            continue
        array = to_numeric_array(truth[name])
        if array is None or not array.size or array.ndim < DIMENSION_COUNTS[declaration.type_name]:
            continue
        constraint, project = _PROJECTIONS[declaration.type_name]
        with np.errstate(all="ignore"):
            projected[name] = project(array.astype(float))
        error = np.abs(projected[name] - array).max()
        if error > _ROUNDING_TOLERANCE * max(1, np.abs(array).max()):
            raise InputError(
                f"The simulator's true '{name}' is not a valid {declaration.type_name} "
                f"({declaration.file.name}, line {declaration.line}): it must {constraint}, and "
                f"is off by {error:.2g}."
            )
    return projected
