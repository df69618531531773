"""The settings of a NumPyro model."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval

from flatrank.backends.ppl.backend import PplOptions


@dataclass(frozen=True)
class NumpyroOptions(PplOptions):
    """Settings of NumPyro's No-U-Turn sampler."""

    metric: Literal["diag_e", "dense_e"] = "diag_e"
    """Form of the mass matrix."""
    block_size: Annotated[int, Interval(ge=1, le=65_536)] | None = None
    """Number of data sets in one vectorised call. Default: 512 with `resources.gpus`, else 1."""
