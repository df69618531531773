"""Derives the simulator of a study that has none, and chooses prior SBC or posterior SBC."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from flatrank.backends.registry import get_stan_backend
from flatrank.core.config import Study
from flatrank.core.errors import InputError, format_truncated_list
from flatrank.core.types import DataError, Values
from flatrank.derivation.nodes import Problem, Stage
from flatrank.derivation.prior_predictive import MAX_UNUSABLE_FRACTION, run_prior_predictive_check
from flatrank.derivation.simulator import DerivedSimulator, derive_simulator
from flatrank.simulators.factory import load_constant_data
from flatrank.stan.data import select_program_data
from flatrank.stan.program import StanProgram

_MAX_SATURATED_FRACTION = 0.5
_MAX_LISTED_COUNT = 5
_INIT_REMEDY = (
    "`flatrank init MODEL.stan --data DATA.json` writes what can be derived, with a TODO for the "
    "rest."
)

_logger = logging.getLogger("flatrank")


def resolve_derived_simulator(study: Study) -> Study:
    """Return `study` with `outcomes`, and with `observed` if only posterior SBC is possible.

    Raise `InputError` if neither kind of SBC is possible, or if the prior gives unusable data.
    """
    program, derived, data = derive_study_simulator(study)
    study, name = replace(study, outcomes=list(derived.outcomes)), program.files[0].name
    if study.simulator is not None:  # the user has completed `observe`, so only rows are checked
        if not derived.list_problems(Stage.OBSERVE):
            _check_posterior_sbc(program, derived, data)
        return study
    if problems := derived.list_problems(Stage.OBSERVE):
        raise InputError(
            f"No simulator can be derived from {name}.{format_problems(problems)}\n{_INIT_REMEDY}"
        )
    if study.observed is not None:
        _check_posterior_sbc(program, derived, data)
        return study
    if derived.supports_prior_sbc:
        # The user's code is not run in this process, so `accept` takes the place of the check.
        findings, is_fatal = ("", False) if study.accept else check_prior(program, derived, data)
        if is_fatal:
            raise InputError(findings)
        if findings:
            _logger.warning("%s", findings)
        return study
    cause = describe_missing_prior(program, derived)
    if obstacle := find_posterior_obstacle(derived, data):
        remedy = _INIT_REMEDY if derived.list_problems(Stage.PRIOR) else ""
        remedy = "Give each parameter a proper prior." if derived.flat_parameters else remedy
        raise InputError(f"{cause}\n{obstacle}\n{remedy}")
    _check_posterior_sbc(program, derived, data)
    _logger.info("%s\nThe study is therefore posterior SBC, around the data given.", cause)
    return replace(study, observed=study.data)


def derive_study_simulator(study: Study) -> tuple[StanProgram, DerivedSimulator, Values]:
    """Return the program, its simulator and all of the data. Raise `InputError` for bad input."""
    backend, path = get_stan_backend(study), Path(study.model)
    # Derivation assumes a valid program, and the Stan compiler has the best messages.
    backend.check_program(path, study)
    program = backend.inspect_program(path, study)
    data = load_constant_data(study, study.data) | load_constant_data(study, study.observed or {})
    try:
        derived = derive_simulator(program, data, study.outcomes)
    except InputError as error:
        if data or not isinstance(error.__cause__, InputError):
            raise
        raise InputError(f"{error} No data were given: use --data, or the key `data`.") from None
    # Prior SBC replaces the outcomes, so they need not match.
    fixed = {name: each for name, each in program.data.items() if name not in derived.outcomes}
    _check_data(replace(program, data=fixed), data)
    return program, derived, data


def describe_missing_prior(program: StanProgram, derived: DerivedSimulator) -> str:
    text = f"The prior of {program.files[0].name} cannot be drawn from."
    if names := derived.flat_parameters:
        text += f" It is flat for {format_truncated_list(names)}."
    return text + format_problems(derived.list_problems(Stage.PRIOR))


def find_posterior_obstacle(derived: DerivedSimulator, data: Values) -> str | None:
    """Return the reason that posterior SBC around `data` is not possible, if there is one."""
    if problems := derived.list_problems(Stage.OBSERVE) or derived.list_problems(Stage.ROWS):
        return f"Posterior SBC is not possible.{format_problems(problems)}"
    if missing_names := [name for name in derived.outcomes if name not in data]:
        return f"Posterior SBC needs real values of {', '.join(missing_names)} in the data."
    return None


def check_prior(program: StanProgram, derived: DerivedSimulator, data: Values) -> tuple[str, bool]:
    """Return the findings of the prior predictive check, and whether they rule out a pass."""
    result = run_prior_predictive_check(program, derived, data)
    counts = result.fault_counts.most_common(_MAX_LISTED_COUNT)
    counts += [
        (f"'{name}' is saturated: the parameters determine each of its values", count)
        for name, count in result.saturated_counts.items()
        if count > _MAX_SATURATED_FRACTION * result.draw_count
    ]
    if not counts:
        return "", False
    is_fatal = result.unusable_count > MAX_UNUSABLE_FRACTION * result.draw_count
    lines = [
        f"The prior of {program.files[0].name} "
        + ("is too wide to test with." if is_fatal else "gives some extreme data sets."),
        *(f"  In {count} of {result.draw_count} draws, {fault}." for fault, count in counts),
        "Narrow the prior, or set `accept: file.py:function` to draw such data sets again.",
    ]
    if not find_posterior_obstacle(derived, data):
        lines.append(
            "Posterior SBC around the real data avoids them too: "
            "flatrank run MODEL.stan --set observed=DATA.json"
        )
    return "\n".join(lines), is_fatal


def format_problems(problems: Sequence[Problem]) -> str:
    """Return an indented line for each of the first problems, each after a line break."""
    lines = [f"{x.file.name}, line {x.line}: {x.cause}." for x in problems[:_MAX_LISTED_COUNT]]
    if omitted_count := len(problems) - len(lines):
        lines.append(f"There are {omitted_count:,} more such lines.")
    return "".join(f"\n  {line}" for line in lines)


def _check_posterior_sbc(program: StanProgram, derived: DerivedSimulator, data: Values) -> None:
    if obstacle := find_posterior_obstacle(derived, data):
        raise InputError(obstacle)
    _check_data(program, data)
    for name in derived.outcomes:
        if not np.isfinite(data[name]).all():
            raise InputError(f"Posterior SBC needs real data, but '{name}' is not finite in them.")


def _check_data(program: StanProgram, data: Values) -> None:
    try:
        select_program_data(program, data)
    except DataError as error:  # these data are the same in every simulation
        raise InputError(str(error)) from None
