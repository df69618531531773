"""The quick check's comparison of the program's prior with the simulator's."""

import numpy as np
import pytest
from scipy import stats
from support import assess_study

from flatrank.simulation.unranked import compare_priors
from flatrank.stats.pairs import run_paired_test
from flatrank.study.loading import read_study

PROGRAM = """
data { int N; real scale, pilot; vector[N] y; }
parameters { real mu; real<lower=0> tau; cholesky_factor_corr[2] L; }
model { %s tau ~ normal(0, scale); L ~ lkj_corr_cholesky(1); y ~ normal(mu, 0.01); }
"""
SIMULATOR = """
import numpy as np

def draw(rng, data):
    mu, scale, r = rng.normal(), rng.lognormal(), rng.uniform(-1, 1)
    L = np.array([[1 - 1e-15, 0], [r, np.sqrt(1 - r**2)]])
    truth = {"mu": mu, "tau": abs(rng.normal(0, scale)), "L": L}
    return truth, {"scale": scale, "y": rng.normal(mu, 0.01, data["N"])}

def accept(data):
    return data["y"][0] > 0
"""


def write_study_keys(directory, prior):
    (directory / "model.stan").write_text(PROGRAM % prior)
    (directory / "simulate.py").write_text(SIMULATOR)
    files = {"model": f"{directory}/model.stan", "simulator": f"{directory}/simulate.py:draw"}
    return files | {"data": {"N": 3, "pilot": 0}, "protocol": "quick"}


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        ("mu ~ normal(0, 1);", []),
        ("mu ~ normal(0, 1.3);", ["mu"]),
        ("mu ~ normal(0.4, 1);", ["mu"]),
        ("", ["mu"]),
        ("mu ~ normal(0, sqrt(2)); pilot ~ normal(mu, sqrt(2));", None),
        ("target += -square(mu) / 2;", None),
    ],
)
def test_names_only_the_parameter_whose_prior_differs(tmp_path, prior, expected):
    assert compare_priors(read_study(write_study_keys(tmp_path, prior)), tmp_path) == expected


def test_truths_that_accept_selects_are_not_compared(tmp_path):
    keys = write_study_keys(tmp_path, "mu ~ normal(0, 1);")
    study = read_study(keys | {"accept": f"{tmp_path}/simulate.py:accept"})
    assert compare_priors(study, tmp_path) is None


def test_prior_that_the_data_outweigh_rules_out_a_pass(tmp_path):
    assessment = assess_study(write_study_keys(tmp_path, "mu ~ normal(0, 3);"), simulations=150)
    assert assessment.verdict == "inconclusive"
    assert "prior differs from the simulator's for mu" in assessment.inconclusive_reasons[-1]


def test_paired_test_keeps_its_level_when_the_pairs_differ_in_scale():
    rng = np.random.default_rng(0)
    samples = rng.standard_cauchy((2000, 2, 1, 50)) * rng.lognormal(0, 3, (2000, 1, 1, 50))
    rejection_count = sum(run_paired_test(*pair)[0] <= 0.05 for pair in samples)
    assert rejection_count <= stats.binom.ppf(0.999, 2000, 0.05)
