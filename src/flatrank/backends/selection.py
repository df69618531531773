"""Resolves `backend: auto` from the programs and the settings, and never from a timing."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from flatrank.backends.registry import get_backend, get_stan_backend
from flatrank.backends.stan.backend import StanBackend
from flatrank.core.config import SettingError, Study, is_stan_program

if TYPE_CHECKING:
    from flatrank.stan.program import StanProgram

# Functions that stanli lacks. The first simulations reveal any others, which costs only time.
_MISSING_FUNCTIONS = {"quantile", "svd_U", "svd_V", "qr_thin_Q", "qr_thin_R"}
_SOLVER_FUNCTION = re.compile(r"(integrate_)?ode(_\w+)?|dae(_tol)?")

_logger = logging.getLogger("flatrank")


def resolve_backends(study: Study) -> Study:
    """Return `study` with `backend`, `simulator_backend` and `fallback` resolved."""
    is_stan_model = is_stan_program(study.model)
    if not is_stan_model:
        study = replace(study, backend="python" if study.backend == "auto" else study.backend)
        _check_backend_kind("backend", study.backend, study.model)
    has_own_engine = is_stan_program(study.simulator) and not is_stan_model
    if study.simulator_backend != "auto" and not has_own_engine:
        raise SettingError("simulator_backend", "applies to a Stan simulator of a Python model.")
    if not (is_stan_model or has_own_engine):
        return study
    key = "backend" if is_stan_model else "simulator_backend"
    name = getattr(study, key)
    if name == "auto":
        name = _select_stan_engine(study)
        study = replace(study, fallback=name == "stanli" and study.fallback is not False)
    _check_backend_kind(key, name, str(study.model if is_stan_model else study.simulator))
    study = replace(study, **{key: name})
    if unsupported_key := get_stan_backend(study).find_unsupported_setting(study):
        raise SettingError(unsupported_key, f"{name} does not support this. Set `{key}: auto`.")
    return study


def _check_backend_kind(key: str, name: str, reference: str) -> None:
    if isinstance(get_backend(name), StanBackend) != is_stan_program(reference):
        raise SettingError(key, f"{name} cannot run {Path(reference).name}.")


def _select_stan_engine(study: Study) -> str:
    stanli, cmdstan = (get_backend(name) for name in ("stanli", "cmdstan"))
    assert isinstance(stanli, StanBackend) and isinstance(cmdstan, StanBackend)
    requirement = preference = None
    if study.protocol.name == "files2019":
        preference = "the protocol files2019 was published for CmdStan"
    if key := stanli.find_unsupported_setting(study):
        requirement = f"stanli does not support the setting `{key}`"
    for source in map(Path, filter(is_stan_program, (study.model, str(study.simulator)))):
        program = stanli.inspect_program(source, study)
        if feature := _find_unsupported_feature(program):
            requirement = f"stanli does not support {feature}, which {source.name} uses"
        if any(map(_SOLVER_FUNCTION.fullmatch, program.called_functions)):
            preference = f"{source.name} solves differential equations, at which stanli is slower"
    if requirement or (preference and cmdstan.is_installed()):
        _logger.info("Using CmdStan, since %s.", requirement or preference)
        return "cmdstan"
    return "stanli"


def _find_unsupported_feature(program: "StanProgram") -> str | None:
    from flatrank.stan import syntax

    for node in syntax.walk_nodes(program.tree):
        if isinstance(node, syntax.SizedType) and node.name == "tuple":
            return "tuples"
        if isinstance(node, syntax.SizedType) and node.name.startswith("complex"):
            return "complex numbers"
        if isinstance(node, syntax.Increment) and node.accumulator == "jacobian":
            return "`jacobian +=`"
    return min(
        (f"`{name}`" for name in program.called_functions & _MISSING_FUNCTIONS), default=None
    )
