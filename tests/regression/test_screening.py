import numpy as np
import pandas as pd
import pytest

from flatrank.regression.design import Design
from flatrank.regression.screening import screen_outcomes


def simulate_table(row_count=60, predictor_count=4):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(row_count, predictor_count))
    return x, 0.7 * x[:, 0] + 0.7 * rng.normal(size=row_count)


def test_clean_outcome_is_unchanged():
    x, y = simulate_table()
    y[3] = np.nan
    screening = screen_outcomes(x, y[:, None])
    np.testing.assert_array_equal(screening.clipped_y[:, 0], y)
    assert not screening.is_skewed.any() and not screening.is_gross_outlier.any()


@pytest.mark.parametrize("predictor_count", [4, 200])
@pytest.mark.parametrize("group_size", [3, 15])
@pytest.mark.parametrize("effect", [-10, 100])
def test_protects_group_but_not_outliers_beside_it(predictor_count, group_size, effect):
    x, y = simulate_table(predictor_count=predictor_count)
    x[:, -1] = np.arange(60) < group_size
    y += effect * x[:, -1]
    y[[40, 50]] = 1e9, -1e4
    screening = screen_outcomes(x, y[:, None])
    assert screening.is_protected[:group_size].all()
    assert np.flatnonzero(screening.is_gross_outlier).tolist() == [40, 50]
    assert not screening.is_protected[[40, 50]].any()


def test_protects_baseline_category():
    x, y = simulate_table(predictor_count=100)
    frame = pd.DataFrame(x).assign(site=["a"] * 4 + ["b", "c"] * 28)
    y[:4] += 30
    design = Design.from_data(frame)
    matrix = design.encode_frame(frame)
    candidates = np.column_stack([matrix, design.encode_baselines(matrix)])
    assert screen_outcomes(candidates, y[:, None]).is_protected[:4].all()


@pytest.mark.parametrize("predictor_count", [4, 200])
def test_one_sided_outliers_are_neither_protected_nor_skew(predictor_count):
    x, y = simulate_table(predictor_count=predictor_count)
    y[:4] += [9, 12, 15, 18]
    screening = screen_outcomes(x, y[:, None])
    assert screening.is_gross_outlier[:4].all() and not screening.is_protected[:4].any()
    assert not screening.is_skewed.any()


@pytest.mark.parametrize(
    "transform", [np.exp, lambda z: -np.exp(z), lambda z: z > 1.5, lambda z: z.clip(0.5) * 100]
)
def test_protects_skewed_tail_but_not_typing_error(transform):
    x, z = simulate_table(100)
    y = transform(z).astype(float)
    y[z.argsort()[50]] = 1e7
    screening = screen_outcomes(x, y[:, None])
    assert screening.is_skewed.all() and screening.is_protected[z.argmax()]
    assert np.flatnonzero(screening.is_gross_outlier).tolist() == [z.argsort()[50]]


def test_outliers_in_small_tables_are_rarely_protected():
    """With 20 rows, the pilot fits poorly and one value could pass for a long tail."""
    protected_count = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(20, 3))
        y = rng.normal(size=20)
        y[0] = 5
        protected_count += screen_outcomes(x, y[:, None]).is_protected[0, 0]
    assert protected_count <= 10
