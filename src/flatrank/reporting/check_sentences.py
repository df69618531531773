"""The sentences on a verdict's scope, and on the checks that follow the simulations."""

from flatrank.analysis.verdict import Assessment
from flatrank.backends.registry import get_backend
from flatrank.core.config import Study, is_stan_program
from flatrank.core.errors import format_truncated_list
from flatrank.storage.checks import Cause, CauseResult


def describe_checks(assessment: Assessment) -> list[str]:
    sentences = []
    if assessment.study.protocol.is_quick:
        sentences.append(
            "This quick check compared the model with the simulator. The sampler was not tested"
            + (": run the study without --quick for that." if assessment.verdict == "pass" else ".")
        )
        if assessment.verdict == "pass" and assessment.checks.prior_differences is None:
            sentences.append(
                "The priors could not be compared directly, so an error in one that the data "
                "outweigh would be missed."
            )
    elif assessment.study.has_derived_simulator:
        sentences.append(
            "The simulator was derived from the program and shares its mistakes, so this verdict "
            "is about the sampler. An independent simulator would also test that the program is "
            "the model you intend."
        )
        note = get_backend(assessment.study.backend).derived_simulator_note
        sentences += [note] if note and assessment.study.simulator is None else []
    if assessment.study.observed is not None:
        sentences.append("This is posterior SBC, so it covers data like the observed ones only.")
    if probe := assessment.checks.data_probe:
        if not probe.is_complete:
            sentences.append("The probe for unused data crashed or passed protocol.timeout.")
        if probe.skipped_count:
            sentences.append(
                f"The probe for unused data tried a sample, which left out {probe.skipped_count:,} "
                "elements."
            )
    if result := assessment.checks.cause:
        sentences.append(_describe_cause(result, assessment.study))
    return sentences


def _describe_cause(result: CauseResult, study: Study) -> str:
    basis = f"a quick check of {result.simulation_count:,} simulations"
    if result.cause is Cause.MODEL:
        evidence = "the model leaves simulated data unread"
        if result.flagged_names:
            evidence = f"{basis} flags {format_truncated_list(result.flagged_names, 4)}"
        if study.simulator is None:
            return (
                f"Cause: the program and its derived simulator disagree ({evidence}). An extreme "
                "prior can do that through rounding."
            ) + (
                " `flatrank init` writes the simulator to read."
                if is_stan_program(study.model)
                else ""
            )
        return (
            f"Cause: the model and the simulator disagree ({evidence}). Compare their priors, "
            "likelihoods and indices; tuning the sampler will not help."
        )
    if result.cause is Cause.SAMPLER:
        remedy = "Use NUTS, or a richer approximation."
        if study.sampler["method"] == "nuts":
            remedy = (
                "Try another parameterisation (non-centred, for a hierarchy), a higher "
                "sampler.adapt_delta, or more sampler.iter_warmup."
            )
        return (
            f"Cause: the model and the simulator agree ({basis} passes), so the sampler is at "
            f"fault. {remedy}"
        )
    if study.has_derived_simulator:
        return "The cause could not be told."
    return "The cause could not be told. To compare model and simulator, run with --quick."
