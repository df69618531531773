"""Writes a study and a simulator to fill in, from the declarations of a Stan program."""

import json
from collections.abc import Iterable
from pathlib import Path

from flatrank.core.errors import InputError
from flatrank.core.files import write_text
from flatrank.stan.program import Declaration, inspect_program

_STUDY_TEMPLATE = """\
model: {model}
simulator: {simulator}
# TODO: the sizes, and any other input that is the same in every simulation.
data: {{{sizes}}}
"""
_SIMULATOR_TEMPLATE = '''\
"""Write this from the model's mathematics, not from its code: the two then check each other."""

import numpy as np


def draw(rng: np.random.Generator, data: dict) -> tuple[dict, dict]:
    """One draw from the prior, and one data set. `data` holds the study's fixed inputs."""
    truth = {{}}
{truth}
    simulated = {{}}
{simulated}
    return truth, simulated
'''


def write_skeleton(model: Path) -> tuple[Path, Path]:
    """Write the study and the simulator in the directory of `model`, and return their paths."""
    if model.suffix != ".stan" or not model.is_file():
        raise InputError(f"{model}: no such Stan program.")
    study, simulator = model.with_suffix(".yaml"), model.with_name(f"{model.stem}_simulator.py")
    for file in study, simulator:
        if file.exists():
            raise InputError(f"{file} already exists. Move it to get a new one.")
    program = inspect_program(model)
    declarations = [*program.data.values(), *program.parameters.values()]
    size_names = [
        name
        for name, declaration in program.data.items()
        if (declaration.base_type, declaration.dimension_count) == ("int", 0)
        and any(name in other.size_names for other in declarations)
    ]
    simulated = [each for name, each in program.data.items() if name not in size_names]
    simulator_text = _SIMULATOR_TEMPLATE.format(
        truth=_format_assignments("truth", program.parameters.values()),
        simulated=_format_assignments("simulated", simulated),
    )
    write_text(simulator, simulator_text)
    study_text = _STUDY_TEMPLATE.format(
        model=json.dumps(model.name, ensure_ascii=False),
        simulator=json.dumps(f"{simulator.name}:draw", ensure_ascii=False),
        sizes=", ".join(f"{name}: 10" for name in size_names),
    )
    write_text(study, study_text)
    return study, simulator


def _format_assignments(target: str, declarations: Iterable[Declaration]) -> str:
    return "".join(f'    {target}["{d.name}"] = ...  # TODO: {d.text}\n' for d in declarations)
