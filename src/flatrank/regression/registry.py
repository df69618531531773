"""The models by name. Estimator classes are imported lazily."""

from importlib import import_module
from typing import Any

from flatrank.core.errors import InputError, suggest_alternative

DEFAULT_MODEL = "rrr"
# Each name's class, as the package exports it, and the parameters that the name implies.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "rrr": ("ReducedRankRegression", {"prior": "half-normal"}),
    "rrr-horseshoe": ("ReducedRankRegression", {"prior": "horseshoe"}),
    "bsml": ("SparseReducedRankRegression", {}),
}


def create_estimator(model: str) -> Any:
    """Return an unfitted estimator, a subclass of `BayesianRegression`."""
    if model not in MODELS:
        raise InputError(
            f"There is no model '{model}'. Choose from {', '.join(MODELS)}."
            + suggest_alternative(model, MODELS)
        )
    class_name, parameters = MODELS[model]
    return getattr(import_module("flatrank"), class_name)(**parameters)
