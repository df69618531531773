import pytest
from support import NORMAL, assess_study

from flatrank.pipeline.forecast import compute_detectable_errors, format_duration, format_forecast
from flatrank.pipeline.plan import CostEstimate
from flatrank.study.loading import read_study


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        (0.0123, "12 ms"),
        (0.347, "350 ms"),
        (95, "95 s"),
        (600, "10 min"),
        (9000, "2.5 h"),
        (864_000, "10 days"),
    ],
)
def test_duration_has_two_digits(seconds, expected):
    assert format_duration(seconds) == expected


def test_total_is_divided_among_the_jobs():
    cost = CostEstimate(3.0, 0.0, 100, quantity_count=5, simulation_count=4)
    text = format_forecast(read_study(NORMAL), cost, remaining_count=1000, slot_count=2)
    assert "about 3 s, so the other 1,000 will take about 25 min in 2 parallel jobs" in text
    assert "1,024 simulations will detect a bias of" in text


def test_forecast_bounds_the_errors_that_the_verdict_reports():
    assessment = assess_study(simulations=200)
    forecast = compute_detectable_errors(assessment.study, len(assessment.names))
    for bound, reported in zip(forecast, assessment.detectable_errors.values(), strict=True):
        assert reported <= bound <= 1.1 * reported
