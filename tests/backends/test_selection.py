"""`backend: auto`."""

import logging

import pytest
from support import MODELS, NORMAL, ROOT

from flatrank.core.errors import InputError
from flatrank.study.loading import read_study

GAMMA = ROOT / "examples/gamma_rate/right.yaml"


def test_auto_prefers_stanli_with_a_fallback():
    study = read_study(GAMMA, {"sampler": {"adapt_delta": 0.9, "metric": "dense_e"}})
    assert (study.backend, study.fallback) == ("stanli", True)
    assert not read_study(GAMMA, {"backend": "stanli"}).fallback
    assert read_study(NORMAL).backend == "python"


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"sampler": "advi"}, "`sampler.method`"),
        ({"sampler.adapt_init_phase": 10}, "`sampler.adapt_init_phase`"),
        ({"compile.cpp_options.STAN_THREADS": True}, "`compile.cpp_options.STAN_THREADS`"),
        ({"model": f"{MODELS}/odd types/my model.stan"}, "tuples, which my model.stan uses"),
        pytest.param({"protocol": "files2019"}, "files2019", marks=pytest.mark.cmdstan),
    ],
    ids=lambda value: str(value)[:30],
)
def test_auto_says_why_it_takes_cmdstan(caplog, keys, reason):
    logging.getLogger("flatrank").addHandler(caplog.handler)
    with caplog.at_level(logging.INFO, "flatrank"):
        assert read_study(GAMMA, keys).backend == "cmdstan"
    logging.getLogger("flatrank").removeHandler(caplog.handler)
    assert reason in caplog.messages[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"backend": "stanly"}, "Did you mean 'stanli'"),
        ({"backend": "python"}, "python cannot run right.stan"),
        ({"backend": "stanli", "sampler": "advi"}, "sampler.method: stanli does not support this"),
    ],
)
def test_unsuitable_backend_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        read_study(GAMMA, keys)


def test_program_that_draws_its_own_data_must_be_split(tmp_path):
    program = tmp_path / "single.stan"
    program.write_text(
        "transformed data { real y = normal_rng(0, 2); } parameters { real mu; }"
        "model { mu ~ std_normal(); y ~ normal(mu, 1); }"
    )
    with pytest.raises(InputError, match=r"draws its own data .* Split it in two"):
        read_study({"model": str(program), "simulator": str(program)})
