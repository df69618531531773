"""Creates the kind of assessment that a study needs."""

from flatrank.analysis.model_assessment import ModelAssessment
from flatrank.analysis.selection import StopReason
from flatrank.analysis.verdict import Assessment
from flatrank.core.config import Study
from flatrank.storage.checks import FinalChecks
from flatrank.storage.records import Records


def create_assessment(
    study: Study, records: Records, stop_reason: StopReason, checks: FinalChecks | None = None
) -> Assessment:
    assessment_type = ModelAssessment if study.is_model_set else Assessment
    return assessment_type(study, records, stop_reason, checks or FinalChecks())
