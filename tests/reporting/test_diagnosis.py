import numpy as np
import pytest
from scipy.special import ndtr

from flatrank.analysis.selection import StopReason
from flatrank.analysis.verdict import Assessment
from flatrank.core.config import Study
from flatrank.reporting.diagnosis import describe_finding
from flatrank.storage.records import Records, combine_records


def diagnose_scores(scores):
    """Return the diagnoses of one quantity whose truths are `scores` posterior sd from the mean."""
    ranks = np.random.default_rng(0).binomial(127, ndtr(scores))[:, None]
    columns = {"simulation": np.arange(len(ranks)), "rank": ranks, "max_rank": 0 * ranks + 127}
    records = combine_records([Records(columns, ("x",), is_ranked=True)])
    assessment = Assessment(Study("", "", simulations=len(ranks)), records, StopReason.FINISHED)
    return [describe_finding(assessment, finding) for finding in assessment.findings]


@pytest.mark.parametrize(
    ("bias", "width", "expected_text", "size"),
    [
        (0.4, 1, "too high", 0.4),
        (-0.4, 1, "too low", 0.4),
        (0, 0.8, "too narrow", 1.25),
        (0, 1.4, "too wide", 1.4),
    ],
)
def test_error_is_named_with_its_size(bias, width, expected_text, size):
    [text] = diagnose_scores((np.random.default_rng(1).normal(size=4000) - bias) / width)
    assert text.startswith(expected_text) and ";" not in text
    assert float(text.removesuffix(" posterior sd").split()[-1]) == pytest.approx(size, abs=0.07)


def test_wrong_shape_with_correct_moments_is_named():
    rng = np.random.default_rng(1)
    bimodal = 0.9 * rng.choice([-1, 1], 2000) + np.sqrt(0.19) * rng.normal(size=2000)
    assert diagnose_scores(bimodal)[0].startswith("wrong shape")
    assert diagnose_scores(rng.normal(size=2000)) == []
