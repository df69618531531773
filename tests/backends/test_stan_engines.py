"""Behaviour that both Stan engines share."""

import itertools

import numpy as np
import pytest
from support import MODELS, ROOT, assess_study, run_cli

from flatrank.backends.base import SampleRequest
from flatrank.backends.registry import get_backend
from flatrank.core.errors import InputError
from flatrank.study.loading import read_study

GAMMA = ROOT / "examples/gamma_rate/right.yaml"
DATA = {"N": 2, "index": 1, "scale": 1, "is_improper": 0}
SWITCHES = {
    "model": f"{MODELS}/switches.stan",
    "simulator": f"{MODELS}/switches.py:draw",
    "unused_data": ["y"],  # the model reads one column
}


@pytest.fixture(params=["stanli", pytest.param("cmdstan", marks=pytest.mark.cmdstan)])
def backend(request):
    return request.param


@pytest.fixture
def assess_switches(backend):
    def assess_with_data(simulations=20, **data):
        return assess_study(SWITCHES, backend=backend, simulations=simulations, data=DATA | data)

    return assess_with_data


def get_truth(assessment, name):
    return assessment.records["truth"][:, assessment.records.names.index(name)]


def test_true_log_density_has_its_closed_form(backend):
    assessment = assess_study(GAMMA, backend=backend, simulations=20, data={"N": 1})
    intensity = get_truth(assessment, "intensity")
    # With one count y, the density is (3 + y) log(intensity) - 1.5 intensity, up to a constant.
    count = (get_truth(assessment, "lp__") + 1.5 * intensity) / np.log(intensity) - 3
    assert count == pytest.approx(count.round(), abs=1e-6) and count.min() > -0.5 < count.max()


@pytest.mark.parametrize("data", [{"dtype": "float32"}, {"factor": 1 + 1e-6}], ids=str)
def test_rounded_simplex_is_projected(assess_switches, data):
    assessment = assess_switches(**data)
    assert assessment.verdict == "pass" and np.isfinite(get_truth(assessment, "lp__")).all()
    assert get_truth(assessment, "twice") == pytest.approx(2 * get_truth(assessment, "mu"))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"factor": 1.1}, "true 'p' is not a valid simplex .* line 17.* must sum to 1"),
        ({"factor": [[1], [1]]}, r"'p' has shape \(2, 3\) in the truth, but \(3,\)"),
        ({"replacements": {"y": [[0, 0]] * 3}}, r"line 4: .* shape \(2, 3\), .* shape \(3, 2\)"),
        ({"replacements": {"counts": [1.5, 0, 0]}}, "line 5: .* needs integers, but has 1.5"),
        ({"scale": "1"}, "`real scale` cannot take '1', which is text"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_truth_or_data_is_named(assess_switches, data, message):
    with pytest.raises(InputError, match=message):
        assess_switches(**data)


def test_missing_data_are_named(backend):
    data = {key.replace("scale", "scales"): value for key, value in DATA.items()}
    with pytest.raises(InputError, match=r"needs the data variable 'scale'.* mean 'scales'"):
        assess_study(SWITCHES, backend=backend, data=data)


@pytest.mark.parametrize(
    ("data", "status", "words"),
    [
        ({"replacements": {"counts": [-1, 0, 0]}}, "data_rejected", "is -1, but must be greater"),
        ({"N": 101}, "data_rejected", "N is too large: 101"),
        ({"scale": -1}, "fit_failed", "Scale parameter is -1"),
        ({"index": 4}, "fit_failed", "index 4 out of"),
        ({"is_improper": 1}, "fit_failed", "Posterior is improper"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_failure_has_the_same_status_and_cause(assess_switches, data, status, words):
    records = assess_switches(**data).records
    reasons = records["reason"][records["status"] == status]
    assert len(reasons) > len(records) / 2 and words in reasons[0]


def test_overflowing_count_is_counted(assess_switches):
    assessment = assess_switches(60, overflows=1)
    records = assessment.records
    [reason, *_] = records["reason"][records["status"] == "data_rejected"]
    assert "counts" in reason and "overflow" in reason and assessment.used_count == 60


def test_hung_fit_is_stopped(backend):
    keys = {"sampler": {"iter_warmup": 10**9}, "protocol": {"timeout": 0.1}}
    assert set(assess_study(GAMMA, backend=backend, **keys).records["status"]) == {"timed_out"}


@pytest.mark.parametrize("text", ["parameters {\n real x\n}", "model {\n x ~ normal(0, 1);\n}"])
def test_invalid_program_stops_before_any_fit(tmp_path, backend, text):
    (tmp_path / "m.stan").write_text(text)
    settings = "--set", f"model={tmp_path}/m.stan", "--set", f"backend={backend}"
    process = run_cli("run", GAMMA, *settings, cwd=tmp_path)
    assert process.returncode == 2 and "m.stan" in process.stderr and "line" in process.stderr
    assert not (tmp_path / "results").exists()


def test_stan_simulator_gives_truth_and_data(backend):
    study = ROOT / "examples/stan_simulator/study.yaml"
    assessment = assess_study(study, backend=backend, simulations=30)
    assert assessment.verdict == "pass" and {"theta[8]", "lp__"} <= set(assessment.records.names)
    assert "y[1]" in assessment.records.data_names


def create_sampler(backend, tmp_path, **keys):
    study = read_study(SWITCHES, {"backend": backend, **keys})
    return get_backend(backend).create_sampler(study, {}, tmp_path)


def create_request(seed=0, **fields):
    data = DATA | {"y": np.ones((2, 3)), "counts": [1, 2, 3]}
    return SampleRequest(np.random.default_rng(seed), data, **fields)


@pytest.mark.parametrize("metric", ["diag_e", "dense_e", "unit_e"])
def test_continued_chains_keep_their_draws_and_adaptation(backend, tmp_path, metric):
    sampler = create_sampler(backend, tmp_path, sampler={"metric": metric, "iter_sampling": 1000})
    first = sampler.sample_posterior(create_request())
    longer = sampler.sample_posterior(create_request(1, length_multiplier=3, previous=first))
    assert longer.draws["p"].shape == (2, 3000, 3)
    assert np.array_equal(longer.draws["mu"][:, :1000], first.draws["mu"])
    appended = longer.draws["mu"][:, 1000:]
    assert (appended.mean(), appended.var()) == pytest.approx((2 / 3, 1 / 3), rel=0.1)
    steps = longer.statistics["n_leapfrog__"]
    assert steps[:, 1000:].mean() == pytest.approx(steps[:, :1000].mean(), rel=0.2)


def test_partial_inits_set_the_start(backend, tmp_path):
    settings = {"iter_warmup": 0, "adapt_engaged": False, "step_size": 1e-9, "max_treedepth": 1}
    sampler = create_sampler(backend, tmp_path, sampler=settings, inits={"mu": 7})
    draws = sampler.sample_posterior(create_request()).draws
    assert draws["mu"][:, 0] == pytest.approx(7) and draws["p"][0, 0, 0] != draws["p"][1, 0, 0]


NUTS_CHECKS = {
    "chains": (3, lambda sample: len(sample.draws["mu"]) == 3),
    "thin": (2, lambda sample: sample.draws["mu"].shape[1] == 100),
    "max_treedepth": (1, lambda sample: sample.statistics["treedepth__"].max() == 1),
    "adapt_delta": (0.99, lambda sample: sample.statistics["accept_stat__"].mean() > 0.97),
    "metric": ("dense_e", lambda sample: sample.state.inverse_metrics[0].shape == (3, 3)),
}


def test_nuts_settings_take_effect_alone_and_in_pairs(backend, tmp_path):
    for keys in itertools.combinations_with_replacement(NUTS_CHECKS, 2):
        settings = {key: NUTS_CHECKS[key][0] for key in keys} | {"iter_sampling": 200}
        sampler = create_sampler(backend, tmp_path, sampler=settings)
        sample = sampler.sample_posterior(create_request())
        assert {key for key, (_, check) in NUTS_CHECKS.items() if check(sample)} == set(keys)
