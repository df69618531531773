"""A limit or a bug of stanli never counts against the model."""

import pytest
from support import ROOT, assess_study, read_summary, run_cli

from flatrank.analysis.rounds import Round
from flatrank.backends.cmdstan.backend import CmdStanBackend
from flatrank.backends.stanli.engine import StanliEngine
from flatrank.core.errors import InputError
from flatrank.simulation.engine_review import review_engine

GAMMA = ROOT / "examples/gamma_rate/right.yaml"
# stanli cannot build this model's likelihood for an empty array, which few simulations have.
SIMULATOR = """
def draw(rng, data):
    intensity, count = rng.gamma(3, data["scale"]), int(rng.random() > data["empty_fraction"])
    return {"intensity": intensity}, {"N": count, "y": rng.poisson(intensity, count)}
"""


@pytest.fixture
def review_study(tmp_path):
    def assess_and_review(scale=2, empty_fraction=0, **keys):
        (tmp_path / "s.py").write_text(SIMULATOR)
        keys = {"simulator": f"{tmp_path}/s.py:draw", "simulations": 30} | keys
        data = {"scale": scale, "empty_fraction": empty_fraction}
        assessment = assess_study(GAMMA, data=data, **keys)
        last_round = Round(len(assessment.records), assessment.stop_reason)
        return assessment, review_engine(assessment.study, assessment.records, last_round, tmp_path)

    return assess_and_review


@pytest.fixture
def without_cmdstan(monkeypatch):
    monkeypatch.setattr(CmdStanBackend, "is_installed", lambda self: False)


@pytest.mark.cmdstan
def test_late_limit_moves_the_whole_study_to_cmdstan(tmp_path):
    (tmp_path / "s.py").write_text(SIMULATOR)
    settings = f"simulator={tmp_path}/s.py:draw", "data={scale: 2, empty_fraction: 0.1}"
    options = "--set", settings[0], "--set", settings[1], "--simulations", 40
    process = run_cli("run", GAMMA, *options, "--out", tmp_path / "out")
    summary = read_summary(tmp_path / "out")
    assert process.returncode == 0 and "moved from stanli to CmdStan" in process.stdout
    assert (summary["backend"], summary["simulations"]["statuses"]) == ("cmdstan", {"ok": 40})


def test_limit_without_cmdstan_is_counted_or_refused(review_study, without_cmdstan):
    assessment, review = review_study(empty_fraction=0.2)
    assert assessment.verdict == "inconclusive" and review is None
    assert set(assessment.records["status"]) == {"ok", "engine_unsupported"}
    with pytest.raises(InputError, match=r"stanli cannot build right\.stan.* Install CmdStan"):
        review_study(empty_fraction=1)


def test_dropped_generated_quantities_count_as_a_limit(tmp_path):
    program = GAMMA.with_suffix(".stan").read_text()
    program += "generated quantities { matrix[2, 2] L = lkj_corr_cholesky_rng(2, 1); }"
    (tmp_path / "m.stan").write_text(program)
    records = assess_study(GAMMA, model=f"{tmp_path}/m.stan").records
    assert set(records["status"]) == {"engine_unsupported"}
    assert "lkj_corr_cholesky_rng" in records["reason"][0]


def test_pass_is_not_reviewed(review_study):
    assessment, review = review_study()
    assert assessment.verdict == "pass" and review is None


def test_fail_without_cmdstan_says_that_it_was_not_checked(review_study, without_cmdstan):
    assessment, review = review_study(scale=20)
    assert assessment.verdict == "fail" and "not checked" in review.note and not review.changes


@pytest.mark.cmdstan
@pytest.mark.parametrize("gradient_factor", [1, 1.001])
def test_fail_moves_to_cmdstan_only_if_the_engines_disagree(
    review_study, monkeypatch, gradient_factor
):
    compute_gradient = StanliEngine.compute_gradient
    monkeypatch.setattr(
        StanliEngine, "compute_gradient", lambda *args: gradient_factor * compute_gradient(*args)
    )
    _, review = review_study(scale=20)
    if gradient_factor == 1:
        assert "agree" in review.note and not review.changes
    else:
        assert "the gradient" in review.note and review.changes["backend"] == "cmdstan"
