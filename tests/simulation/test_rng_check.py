import pytest
from support import assess_code

from flatrank.core.errors import InputError

TEMPLATE = """
SHARED = np.random.default_rng(0)
def draw(rng, data):
    rng = {simulator}
    return dict(mu=(mu := rng.normal())), dict(y=rng.normal(mu))
def fit(rng, data, draws):
    return dict(mu={sampler}.normal(data["y"] / 2, 0.5**0.5, (1, draws)))
"""


def assess_generators(directory, **generators):
    code = TEMPLATE.format(**{"simulator": "rng", "sampler": "rng"} | generators)
    return assess_code(directory, code, simulations=30, protocol={"independent": True})


@pytest.mark.parametrize("role", ["simulator", "sampler"])
@pytest.mark.parametrize(
    ("generator", "cause"),
    [
        ("np.random.default_rng(42)", "constant seed"),
        ("(np.random.seed(42) or np.random)", "constant seed"),
        ("SHARED", "its module creates"),
    ],
)
def test_function_that_ignores_rng_is_an_input_error(tmp_path, role, generator, cause):
    with pytest.raises(InputError, match=f"The {role} ignores its `rng` argument.*{cause}"):
        assess_generators(tmp_path, **{role: generator})


@pytest.mark.parametrize("generator", ["np.random", "rng.spawn(1)[0]"])
def test_generators_that_derive_from_the_seed_are_accepted(tmp_path, generator):
    assert assess_generators(tmp_path, simulator=generator, sampler=generator).verdict == "pass"
