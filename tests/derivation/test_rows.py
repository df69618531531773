import numpy as np
import pytest

from flatrank.derivation.nodes import Stage

TEMPLATE = """
data {{ int N, J; array[N] int group; matrix[J, N] x; vector[N] y; vector[J] group_level; }}
parameters {{ real mu; real<lower=0> tau; vector[J] effect; vector[N] noise; {} }}
model {{ noise ~ normal(mu, tau); {} }}
"""
DATA = {
    "N": 3,
    "J": 3,  # equal to N, so that only the declarations tell rows from groups
    "group": [1, 1, 3],
    "x": [[0.5, 1, 4], [0, 0, 0], [0, 0, 0]],
    "y": [1.0, 2.0, 3.0],
    "group_level": [7, 8, 9],
}


def test_replicate_rows_are_joined(derive_from_source):
    likelihood = "y ~ normal(effect[group] + noise + (x[1]' - mean(x[1])) * 0, 1e-3);"
    derived = derive_from_source(TEMPLATE.format("", likelihood), DATA)
    rows, module, rng = derived.rows, derived.load_module(), np.random.default_rng(1)
    assert derived.supports_posterior_sbc
    assert (rows.sizes, rows.parameter_axes) == (("N",), {"noise": 0})
    assert rows.data_axes == {"group": 0, "x": 1, "y": 0}

    truth = {"mu": 100.0, "tau": 1e-3, "effect": np.array([10.0, 20, 30]), "noise": np.zeros(3)}
    row_parameters = module.draw_row_parameters(rng, truth, DATA)
    joined = rows.join_data(DATA, module.observe(rng, truth | row_parameters, DATA))
    np.testing.assert_allclose(joined["y"], [1, 2, 3, 110, 110, 130], atol=0.01)
    assert (joined["N"], joined["J"], joined["group_level"]) == (6, 3, [7, 8, 9])
    assert (joined["x"].shape, joined["group"].tolist()) == ((3, 6), [1, 1, 3, 1, 1, 3])
    noise = rows.join_parameters(truth, row_parameters)["noise"]
    np.testing.assert_allclose(noise, [0, 0, 0, 100, 100, 100], atol=0.01)


@pytest.mark.parametrize(
    ("parameters", "statements", "is_joinable"),
    [
        ("", "y ~ normal(mu * (x[1]' - mean(x[1])), 1);", True),
        ("", "y ~ normal(mu * x[1]' / sd(x[1]), 1);", False),
        ("", "y[1] ~ normal(0, 1); y[2:] ~ normal(mu * y[:N - 1], 1);", False),
        ("", "y ~ normal(noise - mean(noise), 1);", False),
        ("", "y ~ normal(noise[group], 1);", False),
        ("", "for (n in 1:N) y[n] ~ normal(mu * n, 1);", False),
        ("", "y ~ multi_normal(noise, add_diag(rep_matrix(tau, N, N), 1));", False),
        ("", "y ~ normal(mu, 1); effect ~ normal(0, N);", False),
        ("", "y ~ normal(mu, 1); target += -mu * sum(x);", False),
        ("", "y ~ normal(mu, 1); target += -mu * sum(group_level);", True),
        ("vector[N] flat;", "y ~ normal(flat, 1);", False),
        ("vector[N - 1] steps;", "y ~ normal(mu, 1);", False),
        ("simplex[N] shares;", "y ~ normal(shares, 1);", False),
        ("real<upper=sum(x)> bounded;", "y ~ normal(bounded, 1);", False),
    ],
)
def test_rows_join_only_if_independent(derive_from_source, parameters, statements, is_joinable):
    derived = derive_from_source(TEMPLATE.format(parameters, statements), DATA)
    assert derived.list_problems(Stage.OBSERVE) == []
    assert derived.supports_posterior_sbc == is_joinable
