"""Decides whether a study that runs on stanli must move to CmdStan.

It moves if stanli cannot run one of its simulations, or if the verdict is `fail` and the two
engines disagree about the program. Either way, all of its simulations run again.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from flatrank.analysis.rounds import Round
from flatrank.analysis.selection import StopReason
from flatrank.backends.registry import get_backend, get_stan_backend
from flatrank.core.config import Study, is_stan_program
from flatrank.core.errors import InputError
from flatrank.core.processes import call_in_child_process
from flatrank.core.types import FitError, Status, Values
from flatrank.storage.records import Records

_DATASET_COUNT = 3


@dataclass(frozen=True)
class EngineReview:
    note: str  # a sentence for the user
    changes: dict[str, Any] = field(default_factory=dict)  # fields of the `Study` to continue with


def needs_engine_review(study: Study) -> bool:
    return "stanli" in (study.backend, study.simulator_backend)


def review_engine(
    study: Study, records: Records, current_round: Round, temp_directory: Path
) -> EngineReview | None:
    """Review the simulations up to the end of `current_round`. This may compile the programs."""
    if not needs_engine_review(study):
        return None
    records = records.select_rows(records["simulation"] < current_round.end_index)
    key = "backend" if study.backend == "stanli" else "simulator_backend"
    changes = {key: "cmdstan", "fallback": False}
    statuses = records["status"]
    is_unsupported = statuses == Status.ENGINE_UNSUPPORTED
    if (is_limited := is_unsupported | (statuses == Status.CRASHED)).any():
        row = int(is_limited.argmax())
        cause = f"simulation {records['simulation'][row]}: {records['reason'][row].rstrip('.')}"
        if study.fallback and get_backend("cmdstan").is_installed():
            return EngineReview(f"The study moved from stanli to CmdStan, after {cause}.", changes)
        if current_round.stop_reason is not StopReason.RUNNING and is_unsupported.all():
            remedy = "Install CmdStan (`conda install -c conda-forge cmdstan`)"
            remedy = remedy if study.fallback else f"Set `{key}: cmdstan`"
            raise InputError(f"{records['reason'][0].rstrip('.')}. {remedy} to run this study.")
    if current_round.stop_reason is StopReason.RUNNING or not study.fallback:
        return None
    from flatrank.analysis.factory import create_assessment  # slow to import

    if create_assessment(study, records, current_round.stop_reason).verdict != "fail":
        return None
    if not get_backend("cmdstan").is_installed():
        return EngineReview(
            "CmdStan is not installed, so stanli's results were not checked against it."
        )
    indices = records["simulation"][statuses == Status.OK][:_DATASET_COUNT]
    if difference := _compare_engines(study, indices, temp_directory):
        return EngineReview(f"The study moved from stanli to CmdStan: {difference}.", changes)
    return EngineReview(
        "stanli's gradients and outputs agree with CmdStan's at every point checked."
    )


def _compare_engines(study: Study, indices: np.ndarray, temp_directory: Path) -> str | None:
    """Describe the first difference between the engines on the data sets `indices`, if any."""
    from flatrank.backends.stan.comparison import find_engine_difference
    from flatrank.simulation.model_runner import create_runner

    def find_difference() -> str | None:
        runner, inputs = create_runner(study, temp_directory), dict[str, list[Values]]()
        for member in study.list_member_studies():
            if is_stan_program(member.simulator):
                inputs[str(member.simulator)] = [runner.fixed_data]
            for index in indices.tolist() if is_stan_program(member.model) else []:
                with suppress(FitError):
                    inputs.setdefault(member.model, []).append(runner.simulate_dataset(index).data)
        for source, datasets in inputs.items():
            engine, reference = (
                get_stan_backend(study, name).create_engine(Path(source), study, temp_directory)
                for name in ("stanli", "cmdstan")
            )
            for data in datasets:
                if difference := find_engine_difference(engine, reference, data):
                    return f"the engines disagree about {difference} of {Path(source).name}"
        return None

    # In a child process, since loading the user's code changes the process's state.
    return call_in_child_process(find_difference)
