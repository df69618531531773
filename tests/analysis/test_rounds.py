from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import NORMAL

from flatrank.analysis.rounds import find_current_round, get_pilot_count
from flatrank.analysis.selection import StopReason
from flatrank.storage.manifest import RunManifest
from flatrank.storage.records import Records
from flatrank.study.loading import read_study

STUDY = read_study(NORMAL, {"simulations": 30})


def list_round_ends(manifest, statuses):
    """Return the end of each round, where `statuses` repeat over the indices."""
    ends = [0]
    while True:
        columns = {"simulation": np.arange(ends[-1]), "status": np.resize(statuses, ends[-1])}
        current_round = find_current_round(manifest, Records(columns))
        if current_round.stop_reason is not StopReason.RUNNING:
            return ends[1:]
        ends.append(current_round.end_index)


@pytest.mark.parametrize(("stored_format", "expected"), [(1, [2, 16]), (2, [2])])
def test_only_new_studies_give_up_after_two_timeouts(stored_format, expected):
    study = replace(STUDY, protocol=replace(STUDY.protocol, extension="restart"))
    assert list_round_ends(RunManifest("", study, format=stored_format), ["timed_out"]) == expected


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        (["ok"] + ["fit_failed"] * 7, [4, 16]),
        (["ok"] + ["fit_failed"] * 3 + ["ok"] * 99, [4, 16, 33]),
        (["fit_failed"] + ["ok"] * 99, [4, 31]),
    ],
)
def test_mostly_excluded_pilot_is_followed_by_a_short_round(monkeypatch, statuses, expected):
    monkeypatch.setattr("flatrank.analysis.rounds.get_pilot_count", lambda study: 4)
    assert list_round_ends(RunManifest("", STUDY), statuses) == expected


def test_one_early_timeout_does_not_end_the_study():
    assert list_round_ends(RunManifest("", STUDY), ["timed_out"] + ["ok"] * 99) == [2, 31]


@given(st.lists(st.sampled_from(["ok", "fit_failed", "timed_out"]), min_size=1), st.integers(1, 9))
def test_no_round_holds_both_pilot_and_later_simulations(statuses, simulation_count):
    ends = list_round_ends(RunManifest("", replace(STUDY, simulations=simulation_count)), statuses)
    assert get_pilot_count(STUDY) in ends or ends[-1] < get_pilot_count(STUDY)
