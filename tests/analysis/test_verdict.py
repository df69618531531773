"""Whole studies of Python models, with no workflow around them."""

import numpy as np
import pytest
from support import MODELS, NORMAL, assess_code, assess_study

from flatrank.analysis.selection import StopReason
from flatrank.core.errors import InputError

CORRELATED = """
COVARIANCE = np.array([[1, 0.7], [0.7, 1]])
def draw(rng, data):
    mu = rng.multivariate_normal([0, 0], COVARIANCE)
    return {"mu": mu}, {"y": rng.multivariate_normal(mu, COVARIANCE)}
def fit(rng, data, draws, kept=1):
    covariance = COVARIANCE * [[1, kept], [kept, 1]] / 2
    return {"mu": rng.multivariate_normal(data["y"] / 2, covariance, (1, draws))}
"""


def spoilt(simulations=200, **options):
    return assess_study(simulations=simulations, sampler={"options": options})


def test_an_exact_sampler_passes():
    found = spoilt()
    assert (found.verdict, found.names, found.count) == ("pass", ["mu[1]", "mu[2]"], 200)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shift": 0.6}, "too high"),
        ({"width": 0.6}, "too narrow"),
        ({"skip": 1}, "ignores data"),
        ({"skip": 3}, "ignores data"),
    ],
)
def test_a_wrong_sampler_fails_with_its_diagnosis(options, words):
    found = spoilt(**options)
    assert found.verdict == "fail" and found.diagnoses["mu[1]"].startswith(words)


def test_a_missing_correlation_is_found(tmp_path):
    assert assess_code(tmp_path, CORRELATED, simulations=200).verdict == "pass"
    found = assess_code(tmp_path, CORRELATED, simulations=200, sampler={"options": {"kept": 0}})
    assert found.diagnoses["mu[1]"].startswith("wrong dependence on mu[2]: correlation too low")


def test_a_slow_chain_is_sampled_longer_and_passes():
    found = spoilt(40, rho=0.8)
    assert found.verdict == "pass" and (found.records["extensions"] > 0).all()
    assert found.records["min_ess"].min() >= 381


@pytest.mark.parametrize("fault", ["stuck", "stuck_apart"])
@pytest.mark.parametrize("independent", [False, True])
def test_a_sampler_that_never_moves_never_passes(fault, independent):
    keys = {"sampler": {"options": {"fault": fault}}, "protocol": {"independent": independent}}
    assert assess_study(simulations=60, **keys).verdict != "pass"


def test_chains_that_disagree_are_named():
    found = spoilt(fault="apart")
    assert (found.verdict, found.ending, len(found.records)) == (
        "inconclusive",
        StopReason.GAVE_UP,
        16,
    )
    assert "chains_disagree" in found.doubts[0] and "mostly in mu[" in found.doubts[0]


def test_failing_on_the_hardest_tenth_never_passes():
    found = spoilt(400, fault="throw", above=1.28 * np.sqrt(2))
    assert (found.verdict, found.count) == ("inconclusive", 400)
    assert "normal.py, line" in found.doubts[0] and "no start was found" in found.doubts[0]


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("throw", "fit_failed", "no start was found"),
        ("hang", "timed_out", "time limit of 2 s"),
        ("segfault", "crashed", "SIGSEGV"),
    ],
)
def test_a_rare_failure_is_counted_and_the_study_goes_on(fault, status, words):
    options = {"fault": fault, "above": 3}
    found = assess_study(simulations=100, sampler={"options": options}, protocol={"timeout": 2})
    lost = found.records.rows(found.records["status"] != "ok")
    assert found.verdict == "pass" and len(lost) > 0 and set(lost["status"]) == {status}
    assert words in lost["reason"][0] and np.isfinite(lost["truth"]).all()
    calm = assess_study(simulations=len(found.records)).records
    assert np.array_equal(calm["rank"][found.used], found.records["rank"][found.used])


def test_a_study_whose_every_fit_fails_stops_early_with_the_first_message():
    found = spoilt(1024, fault="throw")
    assert (found.verdict, len(found.records)) == ("inconclusive", 16)
    assert "Simulation 0: normal.py" in found.doubts[0]


def test_a_simulator_that_sometimes_throws_is_counted(tmp_path):
    code = CORRELATED.replace(
        '    return {"mu": mu}', "    assert rng.random() > 0.02\n" + '    return {"mu": mu}'
    )
    found = assess_code(tmp_path, code, simulations=200)
    assert found.verdict == "pass" and "simulator_failed" in found.records["status"]


def test_a_nan_is_reported_by_name_and_never_passes():
    found = spoilt(fault="nan", above=2.5)
    assert found.verdict == "inconclusive" and found.doubts[0].startswith("mu[2] cannot be tested")


def test_too_few_simulations_cannot_pass():
    assert [spoilt(count).verdict for count in (19, 20)] == ["inconclusive", "pass"]


def test_ties_infinities_constants_and_tiny_widths(tmp_path):
    code = """
def values(rng, shape):
    r = rng.uniform(-1, 1, shape)
    scale = rng.lognormal(size=shape)
    one = np.sqrt(scale) ** 2 / scale  # 1 but for rounding
    return {
        "count": rng.poisson(0.7, shape).astype(np.int32),
        "log_lik": np.where(rng.random(shape) < 0.3, -np.inf, rng.normal(size=shape)),
        "Omega": np.stack([np.stack([one, r], -1), np.stack([r, one], -1)], -1),
        "big": rng.normal(1e6, 0.01, shape),
        "tiny": rng.normal(0, 1e-20, shape),
        "single": rng.normal(size=(*shape, 1)),
        "empty": np.zeros((*shape, 0)),
        "z": rng.normal(size=shape) + 1j * rng.normal(size=shape),
    }
def draw(rng, data):
    return values(rng, ()) | {"lone": 1.0}, {}
def fit(rng, data, draws):
    return values(rng, (2, draws))
"""
    found = assess_code(tmp_path, code)
    assert (found.verdict, len(found.records)) == ("pass", 100)
    assert np.array(found.records.names)[found.constant].tolist() == ["Omega[1,1]", "Omega[2,2]"]
    assert {"count", "log_lik", "big", "tiny", "single[1]", "z.real", "z.imag"} <= set(found.names)
    assert found.records.unranked == ("lone",)


def test_seeds_give_unrelated_streams():
    studies = [assess_study(simulations=20, seed=seed).records for seed in (0, 1, 2)]
    for column in "truth", "sd":
        assert len(np.unique([records[column] for records in studies])) == 3 * 20 * 2


def test_derived_quantities_are_ranked(tmp_path):
    (tmp_path / "d.py").write_text(
        "def f(values, data):\n    return {'gap': values['mu'] - data['y'][0]}"
    )
    found = assess_study(simulations=50, derived=f"{tmp_path}/d.py:f", quantities=["gap", "mu[2]"])
    assert found.names == ["mu[2]", "gap[1]", "gap[2]"]
    assert np.array_equal(found.column("rank")[:, 0], found.column("rank")[:, 2])


@pytest.mark.parametrize(("options", "verdict"), [({}, "pass"), ({"width": 0.5}, "fail")])
def test_posterior_sbc(options, verdict):
    keys = {"observed": {"y": [[4, 4], [5, 3], [3, 5]], "N": 3}, "sampler": {"options": options}}
    found = assess_study(
        simulations=200, simulator={"observe": f"{MODELS}/normal.py:observe"}, **keys
    )
    assert found.verdict == verdict
    if not options:
        assert found.column("truth").mean() == pytest.approx(3, abs=0.1)
        assert found.column("sd").mean() == pytest.approx(7**-0.5, rel=0.01)


def test_a_simulator_in_two_steps_equals_one_in_one():
    steps = {step: f"{MODELS}/normal.py:{step}" for step in ("prior", "observe")}
    one, two = assess_study(simulations=20), assess_study(simulations=20, simulator=steps)
    assert np.array_equal(one.records["rank"], two.records["rank"])


def test_stop_early_ends_a_wrong_study_soon_and_leaves_a_right_one_alone():
    wrong = assess_study(stop_early=True, sampler={"options": {"shift": 1}})
    assert (wrong.verdict, wrong.ending) == ("fail", StopReason.STOPPED_EARLY)
    assert len(wrong.records) <= 1024 / 10
    right = assess_study(stop_early=True, simulations=150)
    assert (right.verdict, right.count) == ("pass", 150)


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (("(1, draws))", "draws)"), {}, r"'mu' has shape \(2,\) in the truth"),
        (('{"mu": mu}', '{"nu": mu}'), {}, "no name in common"),
        (("", ""), {"quantities": ["mux"]}, "the truth has no 'mux'. Did you mean 'mu'"),
        (("", ""), {"quantities": ["mu[3]"]}, r"no element 'mu\[3\]'"),
        (("(1, draws))", "(1, 5))"), {}, "a rank needs 127 draws"),
        (("def fit(rng, data, draws, ", "def fit("), {}, "wrong signature"),
        (("def fit", "def fitt"), {}, "no function 'fit'. Did you mean 'fitt'"),
        (('{"mu": mu}, ', ""), {}, r"must return \(truth, data\)"),
        (("COVARIANCE = np", "COVARIANCE = nq"), {}, "model.py, line 3: NameError"),
    ],
)
def test_a_mistake_is_named_by_the_trial(tmp_path, change, keys, message):
    with pytest.raises(InputError, match=message):
        assess_code(tmp_path, CORRELATED.replace(*change), **keys)


def test_too_many_quantities_are_refused():
    with pytest.raises(InputError, match="20,001 quantities, and the limit is 20,000"):
        assess_study(NORMAL, data={"K": 20_001}, sampler={"iter_sampling": 64})
