"""Simulation-based calibration, and the regression models that it has calibrated."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flatrank.api import Calibration, calibrate, load
    from flatrank.core.errors import InputError, RunError
    from flatrank.regression.bsml.estimator import SparseReducedRankRegression
    from flatrank.regression.rrr.estimator import ReducedRankRegression

__version__ = "0.1.0"
__all__ = [
    "Calibration",
    "InputError",
    "ReducedRankRegression",
    "RunError",
    "SparseReducedRankRegression",
    "calibrate",
    "load",
]

# Imported on first use, so that the command line and the workers start quickly. The other public
# names are in flatrank.api.
_MODULES = {
    "InputError": "flatrank.core.errors",
    "RunError": "flatrank.core.errors",
    "ReducedRankRegression": "flatrank.regression.rrr.estimator",
    "SparseReducedRankRegression": "flatrank.regression.bsml.estimator",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'flatrank' has no attribute {name!r}")
    return getattr(import_module(_MODULES.get(name, "flatrank.api")), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
