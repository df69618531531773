from hypothesis import given
from hypothesis import strategies as st

from flatrank.core.config import ResourcesConfig, Study
from flatrank.pipeline.plan import Pace, plan_round

STUDY = Study("", "")


def sizes(plan):
    return [last - first + 1 for first, last in plan.batches]


@given(st.sets(st.integers(0, 300), min_size=1), st.floats(1e-4, 1e4), st.booleans())
def test_batches_cover_what_is_missing_and_nothing_else(missing, seconds, cluster):
    plan = plan_round(STUDY, sorted(missing), 0, Pace(seconds, 0.5, 100, 10, 50), 4, cluster)
    assert [i for first, last in plan.batches for i in range(first, last + 1)] == sorted(missing)


@given(st.floats(0.01, 100), st.integers(1, 1000))
def test_a_scheduler_gets_jobs_of_minutes_with_time_to_spare(seconds, slots):
    plan = plan_round(STUDY, list(range(50_000)), 0, Pace(seconds, 1, 900, 10, 50), slots, True)
    longest = max(sizes(plan)) * seconds
    assert 60 <= longest <= 1400 and plan.minutes * 60 >= 3 * longest and plan.memory_mb == 1800


def test_stated_resources_overrule_the_trial():
    study = Study("", "", resources=ResourcesConfig(memory_mb=9000, minutes_per_fit=30))
    plan = plan_round(study, list(range(100)), 0, Pace(0.1, 0, 100, 10, 1), 2, True)
    assert sizes(plan) == [1] * 100 and plan.memory_mb == 9000 and plan.minutes >= 90


def test_a_long_study_is_planned_again_after_its_first_wave():
    missing = list(range(2, 1024))
    assert len(plan_round(STUDY, missing, 2, Pace(5, 0, 100, 10, 2), 2, False).batches) == 2
    assert sum(sizes(plan_round(STUDY, missing, 2, Pace(0.05, 0, 100, 10, 2), 2, False))) == 1022
