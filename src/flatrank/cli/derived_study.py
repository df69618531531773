"""Writes a study and a derived simulator, from a Stan program and its data."""

import json
import os
from pathlib import Path

from flatrank.backends.selection import resolve_backends
from flatrank.cli.skeleton import get_output_paths
from flatrank.core.config import Study
from flatrank.core.errors import InputError
from flatrank.core.files import write_text
from flatrank.derivation.nodes import Stage
from flatrank.study.derived_simulator import (
    check_prior,
    derive_study_simulator,
    describe_missing_prior,
    find_posterior_obstacle,
    format_problems,
)

_PRIOR_TEMPLATE = """\
model: {model}
data: {data}
simulator: {draw}
"""
_POSTERIOR_TEMPLATE = """\
model: {model}
# Posterior SBC around these data, since the prior cannot be drawn from.
observed: {data}
outcomes: {outcomes}
simulator:
  observe: {observe}
  row_parameters: {draw_row_parameters}
accept: {accept}
"""
_SCOPE_TEXT = """\
# The simulator shares the program's mistakes, so the verdict is about the sampler alone.
# Remove this key once you have checked each draw against the model that you intend.
independent_simulator: false
"""


def write_derived_study(model: Path, data_path: Path) -> tuple[Path, Path, list[str]]:
    """Write both files in the directory of `model`. Return their paths, and notes for the user."""
    study_path, simulator_path = get_output_paths(model)
    if not data_path.is_file():
        raise InputError(f"{data_path}: no such data file.")
    study = resolve_backends(Study(str(model), data=str(data_path)))
    program, derived, data = derive_study_simulator(study)
    template, notes = _PRIOR_TEMPLATE, []
    if derived.supports_prior_sbc:
        notes.append(check_prior(program, derived, data)[0])
    elif derived.flat_parameters or derived.list_problems(Stage.PRIOR):
        notes.append(describe_missing_prior(program, derived))
        if not find_posterior_obstacle(derived, data):
            template = _POSTERIOR_TEMPLATE
            notes.append("The study is therefore posterior SBC, around the data given.")
        elif derived.flat_parameters:
            notes.append("Give each parameter a proper prior, in the program and the simulator.")
    if problems := derived.list_problems(Stage.OBSERVE):
        notes.append(f"The outcomes cannot be derived.{format_problems(problems)}")
    if template is _PRIOR_TEMPLATE and derived.list_problems(Stage.PRIOR, Stage.OBSERVE):
        notes.append("Fill in the lines marked TODO.")
    functions = ("draw", "observe", "draw_row_parameters", "accept")
    fields = {name: f"{simulator_path.name}:{name}" for name in functions} | {
        "model": model.name,
        "data": os.path.relpath(data_path, model.parent),
        "outcomes": derived.outcomes,
    }
    quoted = {key: json.dumps(value, ensure_ascii=False) for key, value in fields.items()}
    write_text(simulator_path, derived.source)
    write_text(study_path, template.format(**quoted) + _SCOPE_TEXT)
    return study_path, simulator_path, list(filter(None, notes))
