"""The public module that derived simulators import as `stan`.

It has Stan's distributions (`normal(0, 5).draw(rng)`) and functions (`inv_logit(x)`) under
their Stan names, and the helpers below. docs/explanation/derived-simulators.md describes it.
"""

from flatrank.derivation.runtime.custom import CustomDistribution
from flatrank.derivation.runtime.exceptions import (
    DensityError,
    FlatPriorError,
    RejectionError,
    redraw_on_rejection,
    use_ieee_arithmetic,
)
from flatrank.derivation.runtime.functions import FUNCTIONS
from flatrank.derivation.runtime.multivariate import FAMILIES
from flatrank.derivation.runtime.variables import (
    RandomArray,
    check_constraint,
    create_outer_index,
    declare_array,
    is_within_bounds,
    iterate_passes,
    read_variable,
    require_defined,
    require_prior,
    to_offset,
)

__all__ = [
    "FAMILIES",
    "FUNCTIONS",
    "CustomDistribution",
    "DensityError",
    "FlatPriorError",
    "RandomArray",
    "RejectionError",
    "check_constraint",
    "create_outer_index",
    "declare_array",
    "is_within_bounds",
    "iterate_passes",
    "read_variable",
    "redraw_on_rejection",
    "require_defined",
    "require_prior",
    "to_offset",
    "use_ieee_arithmetic",
]

globals().update({name: function.implementation for name, function in FUNCTIONS.items()})
globals().update(FAMILIES)
