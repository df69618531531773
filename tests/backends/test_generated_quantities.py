"""The generated quantities that are ranked, and their true values."""

import numpy as np
import pytest
from stan_studies import assess_stan_study

SOURCE = """
data { int N; vector[N] y; }
parameters { real mu; }
model { mu ~ normal(0, 1); y ~ normal(mu, 1); }
generated quantities {
  real scaled = 2 * mu + 1;
  real y_rep = normal_rng(mu, 1);
  real shifted_y_rep = y_rep + mu;
  real first_y = y[1];
  vector[N] residual = y - mu;
  vector[1001] grid = mu * linspaced_vector(1001, 1, 2);
}
"""
SIMULATOR = """
def draw(rng, data):
    mu, N = rng.normal(), int(rng.integers(1, 5))
    return {"mu": mu}, {"N": N, "y": rng.normal(mu, 1, N)}
"""


@pytest.fixture
def list_ranked_names(tmp_path):
    def assess_program(**keys):
        records = assess_stan_study(tmp_path, SOURCE, data={"N": 2}, simulations=4, **keys).records
        truth = dict(zip(records.names, records["truth"].T, strict=True))
        np.testing.assert_allclose(truth["scaled"], 2 * truth["mu"] + 1)
        return set(truth) - {"lp__"}

    return assess_program


def test_small_deterministic_functions_of_parameters_are_ranked(list_ranked_names):
    assert list_ranked_names() == {"mu", "scaled", "residual[1]", "residual[2]"}


def test_quantity_whose_shape_varies_is_not_ranked(list_ranked_names, tmp_path):
    (tmp_path / "simulate.py").write_text(SIMULATOR)
    assert list_ranked_names(simulator=f"{tmp_path}/simulate.py:draw") == {"mu", "scaled"}


def test_listed_quantity_is_ranked_unless_it_is_random(list_ranked_names):
    assert "grid[7]" in list_ranked_names(quantities=["mu", "scaled", "grid[7]"])
    with pytest.raises(ValueError, match="has no 'y_rep'"):
        list_ranked_names(quantities=["mu", "scaled", "y_rep"])
