"""Validates the key `models`, and fills in its names, prior probabilities and backend."""

import math
import re
from dataclasses import replace
from pathlib import Path

from flatrank.backends.registry import get_backend, get_stan_backend
from flatrank.backends.selection import resolve_backends
from flatrank.core.config import (
    CandidateModel,
    SettingError,
    Study,
    is_stan_program,
    split_reference,
)

_SUM_TOLERANCE = 1e-3  # admits 0.3333 three times
_INVALID_NAME_CHARACTERS = re.compile(r"[^\w+-]")
_RANK_KEYS = ("observed", "quantities", "derived", "unused_data", "report", "simulator_backend")


def resolve_model_set(study: Study) -> Study:
    """Return `study` with the defaults of `models`, and with `backend` and `fallback` resolved."""
    _check_keys(study)
    models = study.models or []
    completed = [
        replace(model, name=name, prior_probability=probability)
        for model, name, probability in zip(
            models, _resolve_names(models), _resolve_probabilities(models), strict=True
        )
    ]
    return _resolve_backend(replace(study, models=completed))


def check_stan_models(study: Study) -> None:
    """Check that each Stan program of the resolved `study` has a marginal likelihood to test."""
    for index, member in enumerate(study.list_member_studies()):
        if not is_stan_program(member.model):
            continue
        from flatrank.stan.randomness import has_random_transformed_data

        backend, key = get_stan_backend(member), f"models.{index}.model"
        backend.check_program(Path(member.model), member)
        program = backend.inspect_program(Path(member.model), member)
        for parameter in program.parameters.values():
            if "unit_vector" in parameter.text:
                raise SettingError(
                    key,
                    f"{parameter.file.name}, line {parameter.line}: bridge sampling cannot "
                    "integrate over a unit_vector. Use angles, or a Python function.",
                )
        if has_random_transformed_data(program):
            raise SettingError(
                key,
                f"{program.files[0].name} draws random numbers in `transformed data`, so its "
                "marginal likelihood depends on the seed. Pass those values as data.",
            )
        if member.simulator is None:
            _check_derived_simulator(member, key)


def _check_derived_simulator(member: Study, key: str) -> None:
    from flatrank.study import derived_simulator  # imports scipy

    program, derived, _ = derived_simulator.derive_study_simulator(member)
    if derived.flat_parameters:
        cause = derived_simulator.describe_missing_prior(program, derived)
        raise SettingError(key, f"{cause}\nA marginal likelihood needs a proper prior.")
    if not derived.supports_prior_sbc:
        problems = derived_simulator.format_problems(derived.problems)
        cause = f"no simulator can be derived from {program.files[0].name}.{problems}"
        raise SettingError(key, f"{cause}\nGive this model a `simulator`.")
    derived_simulator.resolve_derived_simulator(member)  # runs the prior predictive check


def _check_keys(study: Study) -> None:
    if study.model or study.simulator:
        key = "model" if study.model else "simulator"
        raise SettingError(key, f"with `models`, each item of that list has its own `{key}`.")
    if (model_count := len(study.models or [])) < 2:
        raise SettingError("models", f"needs at least 2 models, but has {model_count}.")
    for key in _RANK_KEYS:
        if getattr(study, key) != getattr(Study(), key):
            raise SettingError(key, "does not apply to a study with `models`.")
    if study.protocol.name != "default":
        cause = f"{study.protocol.name} tests ranks, and a study with `models` has none."
        raise SettingError("protocol", cause)
    if (method := study.sampler.get("method", "nuts")) != "nuts":
        raise SettingError("sampler.method", f"bridge sampling needs nuts, not '{method}'.")
    for index, model in enumerate(study.models or []):
        key = f"models.{index}.simulator"
        if model.simulator and Path(model.simulator).is_dir():
            raise SettingError(key, "must be file.py:function or a Stan program, not a directory.")
        if not model.simulator and not is_stan_program(model.model):
            raise SettingError(key, "this key is required, unless the model is a Stan program.")


def _resolve_probabilities(models: list[CandidateModel]) -> list[float]:
    probabilities = [model.prior_probability for model in models if model.prior_probability]
    if not probabilities:
        return [1 / len(models)] * len(models)
    if len(probabilities) < len(models):
        raise SettingError(
            "models",
            f"only {len(probabilities)} of the {len(models)} models have a `prior_probability`. "
            "Give one for each, or for none to make them equal.",
        )
    if abs((total := math.fsum(probabilities)) - 1) > _SUM_TOLERANCE:
        terms = " + ".join(f"{probability:g}" for probability in probabilities)
        cause = f"the values of `prior_probability` must sum to 1, but {terms} = {total:g}."
        raise SettingError("models", cause)
    return [probability / total for probability in probabilities]


def _resolve_names(models: list[CandidateModel]) -> list[str]:
    defaults = []
    for model in models:
        file, function_name = split_reference(model.model)
        defaults.append(_INVALID_NAME_CHARACTERS.sub("", function_name or Path(file).stem))
    names: list[str] = []
    for index, (model, default) in enumerate(zip(models, defaults, strict=True)):
        is_ambiguous = defaults.count(default) > 1 or not default
        name = model.name or (f"{default}_{index + 1}" if is_ambiguous else default)
        if _INVALID_NAME_CHARACTERS.search(name):
            cause = f"may hold only letters, digits, '_', '+' and '-', but is {name!r}."
            raise SettingError(f"models.{index}.name", cause)
        if name in names:
            raise SettingError(f"models.{index}.name", f"two models have the name '{name}'.")
        names.append(name)
    return names


def _resolve_backend(study: Study) -> Study:
    """One engine runs all Stan programs. Without any, the backend is `python`."""
    resolved = []
    for member in study.list_member_studies():
        if is_stan_program(member.model):
            resolved.append(resolve_backends(member))
        elif is_stan_program(member.simulator):
            if study.data_variables is None:
                cause = "a Python model has no data block, so list the simulators' data outputs."
                raise SettingError("data_variables", cause)
            stan_member = replace(member, model=str(member.simulator), backend=study.backend)
            resolved.append(resolve_backends(stan_member))
    if not resolved:
        if study.backend not in ("auto", "python"):
            get_backend(study.backend)
            cause = f"must be python if all `models` are functions, not '{study.backend}'."
            raise SettingError("backend", cause)
        return replace(study, backend="python")
    selected = next((each for each in resolved if each.backend == "cmdstan"), resolved[0])
    return replace(study, backend=selected.backend, fallback=selected.fallback)
