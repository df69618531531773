"""Helpers that describe studies with `models`."""

from support import MODELS, ROOT

EXAMPLE = ROOT / "examples" / "bayes_factor"


def create_item(name, **keys):
    """Return an item of `models` for one of the models in normal_means.py."""
    file = MODELS / "normal_means.py"
    return {
        "name": name,
        "model": f"{file}:compute_{name}",
        "simulator": f"{file}:draw_{name}",
    } | keys


def create_model_study(*items):
    items = items or (create_item("wide"), create_item("null"))
    return {"models": list(items), "data": {"N": 10}, "simulations": 300}
