"""What only the CmdStan backend supports."""

import itertools
import re
import shutil

import cmdstanpy
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import MODELS, ROOT, assess_study, run_cli

from flatrank.backends.base import SampleRequest
from flatrank.backends.cmdstan import installation
from flatrank.backends.cmdstan.compilation import compile_program
from flatrank.backends.registry import get_backend
from flatrank.backends.stan.options import OPTIONS_TYPES
from flatrank.core.errors import InputError
from flatrank.study.loading import read_study
from flatrank.study.validation import list_keys

pytestmark = pytest.mark.cmdstan

ODD_TYPES = {
    "model": f"{MODELS}/odd types/my model.stan",
    "simulator": f"{MODELS}/odd types/simulate.py:draw",
    "data": {"N": 1.0},
}
GAMMA = ROOT / "examples/gamma_rate/right.yaml"


def sample_gamma_model(tmp_path, counts, seed=0, **keys):
    study = read_study(GAMMA, {"backend": "cmdstan", **keys})
    sampler = get_backend("cmdstan").create_sampler(study, {}, tmp_path)
    request = SampleRequest(np.random.default_rng(seed), {"N": len(counts), "y": counts})
    return sampler.sample_posterior(request)


def test_unusual_types_are_matched_element_by_element():
    inits = f"{MODELS}/odd types/simulate.py:create_inits"
    assessment = assess_study(ODD_TYPES, simulations=40, inits=inits)
    records = assessment.records.rows(assessment.records["status"] == "ok")
    assert assessment.study.backend == "cmdstan" and assessment.verdict != "fail"
    assert set(assessment.records["status"]) <= {"ok", "fit_failed"}
    expected = {"pair.1", "pair.2[2]", "z.imag", "big", "single[1]", "twice", "log_lik", "lp__"}
    assert expected <= set(records.names) and "noise" not in records.names
    truth = pd.DataFrame(records["truth"], columns=records.names)
    assert truth["M[2,1,3]"].mean() == pytest.approx(213, abs=0.5)
    assert np.allclose(truth["twice"], 2 * truth["pair.1"], rtol=1e-14)
    assert np.allclose(truth["log_lik"], -(truth["pair.2[1]"] ** 2 + truth["pair.2[2]"] ** 2))
    assert records["sd"][:, records.names.index("big")] == pytest.approx(0.01, rel=0.2)


def test_chain_that_fails_to_start_is_counted_with_its_message():
    assessment = assess_study(ODD_TYPES, inits={"big": float("inf")})
    assert assessment.verdict == "inconclusive"
    assert "Initialization failed" in assessment.records["reason"][0]


@pytest.mark.parametrize(
    "sampler",
    [
        {"method": "pathfinder", "num_paths": 2},
        {"method": "advi", "algorithm": "fullrank", "eta": 0.1, "grad_samples": 20},
        {"method": "laplace"},
    ],
    ids=lambda sampler: sampler["method"],
)
def test_approximation_has_the_mean_and_width_of_a_conjugate_posterior(tmp_path, sampler):
    posterior = stats.gamma(3 + 100, scale=1 / (0.5 + 25))
    keys = {"sampler": sampler, "protocol": {"draws": 1000}, "inits": {"intensity": 4}}
    draws = sample_gamma_model(tmp_path, [4] * 25, **keys).draws["intensity"]
    assert draws.shape == (1, 1000)
    assert draws.mean() == pytest.approx(posterior.mean(), abs=0.3 * posterior.std())
    assert draws.std() == pytest.approx(posterior.std(), rel=0.15)


# For each setting: a value, and the line in which CmdStan then reports it.
REPORTED_SETTINGS = {
    "nuts": {
        "chains": (3, "num_chains = 3"),
        "iter_warmup": (200, "num_warmup = 200"),
        "iter_sampling": (20, "num_samples = 20"),
        "thin": (2, "thin = 2"),
        "adapt_engaged": (False, "engaged = false"),
        "adapt_delta": (0.875, "delta = 0.875"),
        "adapt_init_phase": (11, "init_buffer = 11"),
        "adapt_metric_window": (12, "window = 12"),
        "adapt_step_size": (13, "term_buffer = 13"),
        "max_treedepth": (7, "max_depth = 7"),
        "metric": ("dense_e", "metric = dense_e"),
        "step_size": (0.25, "stepsize = 0.25"),
    },
    "advi": {
        "algorithm": ("fullrank", "algorithm = fullrank"),
        "iter": (900, "iter = 900"),
        "grad_samples": (2, "grad_samples = 2"),
        "elbo_samples": (30, "elbo_samples = 30"),
        "eta": (0.25, "eta = 0.25"),
        "adapt_iter": (40, "iter = 40"),
        "tol_rel_obj": (0.125, "tol_rel_obj = 0.125"),
        "eval_elbo": (60, "eval_elbo = 60"),
    },
    "pathfinder": {
        "num_paths": (2, "num_paths = 2"),
        "num_single_draws": (300, "num_draws = 300"),
        "num_elbo_draws": (10, "num_elbo_draws = 10"),
        "max_lbfgs_iters": (90, "max_lbfgs_iters = 90"),
        "history_size": (4, "history_size = 4"),
        "psis_resample": (False, "psis_resample = false"),
    },
    "laplace": {"jacobian": (False, "jacobian = false")},
}


@pytest.mark.parametrize("method", OPTIONS_TYPES)
def test_cmdstan_reports_each_setting_alone_and_in_pairs(tmp_path, method):
    reported = REPORTED_SETTINGS[method]
    assert {"method", *reported} == set(list_keys(OPTIONS_TYPES[method]))
    for keys in itertools.combinations_with_replacement(reported, 2):
        settings = {"method": method} | {key: reported[key][0] for key in keys}
        log = sample_gamma_model(tmp_path, [3, 9], sampler=settings).log
        assert {reported[key][1] for key in keys} <= set(map(str.strip, log.splitlines())), keys


def test_compile_options_work_together(tmp_path, monkeypatch):
    """An include path, an external function and threads, with spaces in every path."""
    root = shutil.copytree(MODELS / "external", tmp_path / "my study")
    (tmp_path / "temp files").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp files"))
    monkeypatch.setenv("STAN_NUM_THREADS", "7")
    process = run_cli("run", root / "study.yaml", "--out", root / "out")
    assert process.returncode == 0 and "Using CmdStan, since" in process.stderr
    shutil.rmtree(root / "library")
    assert run_cli("replay", root / "out", 0).returncode == 0
    assert re.search(r"num_threads = [12]", (root / "out/replay/0/log.txt").read_text())


def test_old_cmdstan_is_refused(tmp_path, monkeypatch):
    (tmp_path / "makefile").write_text("CMDSTAN_VERSION := 2.34.1\n")
    monkeypatch.setattr(installation, "find_cmdstan_directory", lambda: tmp_path)
    with pytest.raises(InputError, match=r"has CmdStan 2\.34\.1, but this study needs 2\.35"):
        installation.get_cmdstan_version()
    assert not get_backend("cmdstan").is_installed()


def test_draws_equal_those_of_cmdstanpy(tmp_path):
    sample = sample_gamma_model(tmp_path, [3, 9], sampler={"iter_sampling": 100})
    installation.activate_cmdstan()
    model = cmdstanpy.CmdStanModel(exe_file=compile_program(GAMMA.with_suffix(".stan")))
    settings = {"chains": 2, "iter_warmup": 300, "iter_sampling": 100, "sig_figs": 17}
    fit = model.sample({"N": 2, "y": [3, 9]}, seed=sample.seed, output_dir=tmp_path, **settings)
    assert np.array_equal(sample.draws["intensity"].ravel(), fit.stan_variable("intensity"))
    assert np.allclose(sample.state.output.inverse_metrics, fit.inv_metric)

    # `flatrank check` reads the same draws from files that also hold the warm-up.
    for index in 7, 8:
        output_directory = tmp_path / "fits" / str(index)
        data = {"N": 2, "y": [3, 9]}
        model.sample(
            data, seed=sample.seed, output_dir=output_directory, save_warmup=True, **settings
        )
    (tmp_path / "truth.csv").write_text("simulation,intensity\n7,5\n8,6")
    run_cli(
        "check", tmp_path / "fits", "--truth", tmp_path / "truth.csv", "--out", tmp_path / "out"
    )
    means = pd.read_parquet(tmp_path / "out/ranks.parquet")["mean"]
    assert means.tolist() == pytest.approx([sample.draws["intensity"].mean()] * 2)
