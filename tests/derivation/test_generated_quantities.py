import pytest

from flatrank.derivation.generated_quantities import list_deterministic_generated_quantities
from flatrank.stan.program import inspect_program

TEMPLATE = """
functions {{
  real noise_rng() {{ return normal_rng(0, 1); }}
  real twice(real x) {{ return 2 * x; }}
}}
transformed data {{ real fixed = 1; real jitter = noise_rng(); int count = poisson_rng(3); }}
parameters {{ real mu; }}
transformed parameters {{ real shifted = mu + jitter; }}
generated quantities {{ real y_rep = normal_rng(mu, 1); {} }}
"""


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("real q = twice(mu) + fixed;", ["q"]),
        ("real q = twice(y_rep);", []),
        ("real q = noise_rng();", []),
        ("real q = shifted;", []),
        ("vector[count] q = rep_vector(mu, count);", []),
        ("real q = mu; if (y_rep > 0) q = 0;", []),
        ("real q = mu; if (bernoulli_rng(0.5)) ; else q = 0;", []),
        ("real q = mu; for (i in 1:poisson_rng(2)) q += 1;", []),
        ("real q = mu; for (i in 1:3) { if (y_rep > i) break; q += 1; }", []),
        ("real q = mu; { real z = 0; while (z < 1) { q += 1; z = noise_rng(); } }", []),
        ("vector[2] q = rep_vector(mu, 2); q[categorical_rng([0.5, 0.5]')] = 0;", []),
        ("real q; real r; (q, r) = (mu, y_rep);", []),
        ("real q; for (z in {y_rep}) q = z;", []),
        ("real q, r; { real z = mu; q = z; } { real z = y_rep; r = z; }", ["q"]),
        ("vector[2] q, r; for (i in 1:2) { q[i] = mu * i; r[i] = noise_rng(); }", ["q"]),
    ],
)
def test_deterministic_generated_quantities(tmp_path, statements, expected):
    path = tmp_path / "model.stan"
    path.write_text(TEMPLATE.format(statements))
    assert list_deterministic_generated_quantities(inspect_program(path)) == expected
