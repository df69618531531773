import numpy as np
import pandas as pd
import pytest

from flatrank.simulation.features import MAX_ELEMENT_COUNT, compute_data_features


def compute_feature_dict(simulated_data, fixed_data):
    features = compute_data_features(simulated_data, fixed_data)
    assert len(set(features.names)) == len(features.names)
    return dict(zip(features.names, features.values, strict=True))


def test_features_equal_those_of_pandas():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.normal(size=12), "site": list("abc") * 4})
    design, cube = rng.normal(size=(12, 70)), rng.normal(size=(2, 3, 4))
    actual = compute_feature_dict({"t": table, "z": cube, "r": [[1, 2, 6], [4]]}, {"x": design})
    expected = {
        "t.y[5]": table.y[4],
        "sd(t.y)": table.y.std(ddof=0),
        "cov(t.y, x[:,66])": table.y.cov(pd.Series(design[:, 65]), ddof=0),
        "mean(t.y | t.site = b)": table.groupby("site").y.mean()["b"],
        "sd(t.y | t.site = c)": table.groupby("site").y.std(ddof=0)["c"],
        "z[2,1,3]": cube[1, 0, 2],
        "mean(z[:,2,:])": cube[:, 1].mean(),
        "mean(r[1,:])": 3,
        "count(r)": 4,
    }
    assert {name: actual[name] for name in expected} == pytest.approx(expected)


def test_large_variable_leaves_room_for_small_ones():
    data = {"big": np.zeros(50_000), "small": np.zeros(300)}
    assert {"big[1]", "big[50000]", "small[150]"} <= compute_feature_dict(data, {}).keys()
    assert compute_data_features(data, {}).omitted_count == 50_300 - MAX_ELEMENT_COUNT


def test_outcome_of_a_wide_table_has_all_its_covariances():
    table = pd.DataFrame(np.eye(5, 200)).assign(y=1.0)
    names = compute_feature_dict({"t": table}, {})
    assert all(f"cov(t.{column}, t.y)" in names for column in range(200))


@pytest.mark.parametrize(
    "value",
    [[], [[], []], None, "", [None], [[], [1]], np.nan, [np.inf, 1], {1, 2}, b"a", 1j, 10**30],
)
def test_degenerate_values_are_readable(value):
    features = compute_data_features({"y": value}, {"x": value})
    assert not features.unreadable_names and len(features.names) == len(features.values)
