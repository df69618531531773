"""The protocol of Files, Strelioff and Bonnevie (2019)."""

import numpy as np
import pandas as pd
import pytest
from support import ROOT, assess_code, assess_study, run_cli

from flatrank.analysis.selection import select_simulations
from flatrank.study.loading import read_study


def test_bundled_study_has_the_published_settings():
    study = read_study(ROOT / "config" / "files2019.yaml")
    sampler, protocol = study.sampler, study.protocol
    assert (sampler["chains"], sampler["iter_warmup"], sampler["iter_sampling"]) == (16, 8192, 8192)
    assert (sampler["thin"], protocol.draws, protocol.min_ess) == (128, 1023, 910)


def test_every_128th_draw_is_kept_and_the_first_discarded(tmp_path):
    code = """
def draw(rng, data):
    return {"kept": 0.0, "first": 0.0}, {}
def fit(rng, data, draws):
    position = np.arange(16 * draws).reshape(16, draws)
    return {"kept": np.where(position % 128, 1.0, -1), "first": np.where(position, 1.0, -1)}
"""
    records = assess_code(tmp_path, code, simulations=1, protocol="files2019").records
    assert records["draws"][0] == 1024 and records["max_rank"][0].tolist() == [1023, 1023]
    assert records["rank"][0].tolist() == [1023, 0]


def test_ess_rule_drops_without_sampling_longer():
    assessment = assess_study(
        simulations=150,
        protocol="files2019",
        sampler={"iter_sampling": 64, "thin": 1, "options": {"chains": 16}},
    )
    records = assessment.records
    passed = records["status"] == "ok"
    assert np.array_equal(passed, records["ess"].min(axis=1) >= 910)
    assert not records["extensions"].any() and (~passed).mean() > 0.05
    assert (assessment.verdict, assessment.count) == ("pass", 150) and passed[assessment.used].all()


def test_selection_is_at_random_and_the_default_takes_the_first():
    status = np.array(["ok", "low_ess"] * 100, dtype=object)
    published = select_simulations(
        read_study(ROOT / "config/files2019.yaml", {"simulations": 30}), status
    )
    default = select_simulations(
        read_study(ROOT / "config/config.yaml", {"simulations": 30}), status
    )
    assert np.flatnonzero(default).tolist() == list(range(0, 60, 2))
    assert published.sum() == 30 and not published[1::2].any() and 5 < published[100:].sum() < 25


@pytest.mark.cmdstan
def test_bundled_study_runs_at_a_reduced_size(tmp_path):
    # The ESS of 32 draws is so noisy that a rule of 28 would keep one fit in thirty.
    settings = "data={n: 10, p: 3, c: 2, k: 2}", "protocol.draws=31", "protocol.min_ess=12"
    settings += ("sampler={chains: 2, iter_warmup: 200, iter_sampling: 256}",)
    options = [word for setting in settings for word in ("--set", setting)]
    process = run_cli("run", "files2019", "--simulations", 6, "--out", tmp_path, *options)
    assert process.returncode == 4 and "The ESS rule of files2019 dropped" in process.stdout
    table = pd.read_csv(tmp_path / "simulations.csv")
    assert (table["draws"] == 32).all() and table["used"].sum() == 6 < len(table)
