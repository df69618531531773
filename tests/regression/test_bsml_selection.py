import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from flatrank.regression.bsml import selection
from flatrank.regression.posterior import Draws


@given(st.integers(0, 1000), st.floats(0.02, 2))
def test_threshold_solves_group_lasso(seed, size):
    rng = np.random.default_rng(seed)
    x, row = rng.normal(size=(20, 1)), rng.normal(0, size, (1, 3))
    length = np.linalg.norm(row)

    def compute_loss(share):
        return np.sum((x @ row * (1 - share)) ** 2) + share * length / length**2

    best = optimize.minimize_scalar(compute_loss, bounds=(0, 1)).x
    assert selection.compute_retained_fractions(row, x)[0] == pytest.approx(best, abs=1e-4)


def test_zero_row_is_not_selected():
    assert selection.compute_retained_fractions(np.zeros((1, 2)), np.zeros((5, 1))).tolist() == [0]


def test_weak_precise_factor_counts_only_by_uncertainty_rule():
    rng = np.random.default_rng(0)
    x = np.linalg.qr(rng.normal(size=(900, 4))).Q
    c = np.diag([60.0, 15, 2, 0])
    y = x @ c + rng.normal(size=(900, 4))
    y[0, 0] = np.nan
    ones = np.ones((200, 4))
    draws = Draws(rng.normal(c, 1, (200, 4, 4)), np.eye(4) * ones[:, None], ones, ones, ones[:, 0])
    by_paper = selection.threshold_by_residuals(c, x, y)
    by_uncertainty = selection.threshold_by_uncertainty(c, draws, x, ones[0])
    assert np.allclose([by_paper.values, by_uncertainty.values], [60, 15, 2, 0])
    assert (by_paper.rank, by_uncertainty.rank) == (1, 2)
    bound = np.quantile(np.linalg.norm(rng.normal(size=(5000, 4, 4)), 2, axis=(1, 2)), 0.95)
    assert by_uncertainty.threshold == pytest.approx(bound, rel=0.1)


def test_projection_is_optimal_in_noise_units():
    rng = np.random.default_rng(0)
    fitted, sigma = rng.normal(size=(9, 4)), np.array([0.1, 1, 2, 30])
    remainder = (fitted - fitted @ selection.compute_leading_projection(fitted, sigma, 2)) / sigma
    assert np.linalg.svdvals(remainder)[:2] == pytest.approx(np.linalg.svdvals(fitted / sigma)[2:])
