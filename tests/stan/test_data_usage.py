"""The data that the probe may skip, since the syntax shows that all of them are read."""

import pytest

from flatrank.stan.data_usage import list_fully_read_data
from flatrank.stan.program import inspect_program

PROGRAM = """
data { int N, M; vector[N] y; array[N] int g; matrix[N, N] x; }
parameters { vector[M] mu; }
model { %s }
"""


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("y ~ normal(mu[g], 1);", {"y", "g"}),
        ("y[2:N] ~ normal(mu[1], 1);", set()),
        ("y ~ normal(0, 1);", set()),
        ("for (n in 1:N) { y[n] ~ normal(mu[g[n]], 1); }", {"y", "g"}),
        ("for (n in 1:N) target += normal_lpdf(x[n] | mu, 1);", {"x"}),
        ("for (i in 1:N) for (j in 1:N) x[j, i] ~ normal(mu, 1);", {"x"}),
        ("for (n in 2:N) y[n] ~ normal(mu, 1);", set()),
        ("for (n in 1:M) y[n] ~ normal(mu, 1);", set()),
        ("for (n in 1:N - 1) y[n] ~ normal(mu, 1);", set()),
        ("for (n in 1:N) y[1] ~ normal(mu, 1);", set()),
        ("for (n in 1:N) x[n, n] ~ normal(mu, 1);", set()),
        ("for (n in 1:N) if (n != 3) y[n] ~ normal(mu, 1);", set()),
        ("for (n in 1:N) { if (n == 3) continue; y[n] ~ normal(mu, 1); }", set()),
        ("for (i in 1:N) for (j in 1:i) x[i, j] ~ normal(mu, 1);", set()),
        ("for (i in 1:N) { int k = i - 1; for (j in 1:k) y[i] ~ normal(mu, 1); }", set()),
    ],
)
def test_only_complete_terms_count(tmp_path, statement, expected):
    (tmp_path / "model.stan").write_text(PROGRAM % statement)
    assert list_fully_read_data(inspect_program(tmp_path / "model.stan")) == expected
