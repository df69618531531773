"""The base class of the backends whose model is an object of a Python library."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from typing import Annotated, Any, Literal

from annotated_types import Interval

from flatrank.backends.base import (
    DEFAULT_CHAIN_COUNT,
    DEFAULT_WARMUP_COUNT,
    Backend,
    Capabilities,
    get_default_iteration_count,
)
from flatrank.core.config import ConfigSection, PositiveInt, SettingError, Study


@dataclass(frozen=True)
class PplOptions(ConfigSection):
    """Settings of the No-U-Turn sampler of a NumPyro or PyMC model."""

    method: Literal["nuts"] = "nuts"
    """The inference method."""
    chains: PositiveInt = DEFAULT_CHAIN_COUNT
    """Number of chains."""
    iter_warmup: PositiveInt = DEFAULT_WARMUP_COUNT
    """Warm-up iterations per chain."""
    iter_sampling: PositiveInt | None = None
    """Sampling iterations per chain. Default: 3 times `protocol.min_ess` over all chains."""
    thin: PositiveInt = 1
    """Keep every `thin`-th draw."""
    adapt_delta: Annotated[float, Interval(gt=0, lt=1)] = 0.8
    """Target acceptance rate."""
    max_treedepth: Annotated[int, Interval(ge=1, le=20)] = 10
    """Maximum depth of a trajectory's tree."""

    def get_iteration_count(self, length_multiplier: float) -> int:
        return round((self.iter_sampling or 1) * length_multiplier)


class PplBackend(Backend):
    """It imports its library only in `create_sampler`, since JAX and nutpie start threads."""

    simulates_from_model = True
    package_names: Sequence[str]  # the packages of its extra that can change a draw

    def is_installed(self) -> bool:
        return all(map(find_spec, self.package_names))

    def get_versions(self) -> dict[str, str]:
        return {name: metadata.version(name) for name in self.package_names}

    def resolve_settings(self, study: Study) -> dict[str, Any]:
        if missing_names := [name for name in self.package_names if not find_spec(name)]:
            raise SettingError(
                "backend",
                f"{study.backend} needs packages that are not installed: "
                f"{', '.join(missing_names)}. In flatrank's directory, run "
                f"`pip install '.[{study.backend}]'`.",
            )
        if study.inits is not None:
            raise SettingError("inits", "applies to Stan models only.")
        options = self.options_types["nuts"](**study.sampler)
        count = get_default_iteration_count(study.protocol, options.chains, options.thin)
        return vars(options) | {"iter_sampling": options.iter_sampling or count}

    def get_capabilities(self, study: Study) -> Capabilities:
        settings = study.sampler
        block_size = settings.get("block_size", 1)
        draws_per_chain = len(range(0, settings["iter_sampling"], settings["thin"]))
        return Capabilities(
            log_density=True,
            reversible_kernel=True,
            block_size=block_size,
            # The pilot is whole blocks, so that no block has fits from before and after it.
            pilot_count=block_size if block_size > 1 else 2,
            length_pilot_count=block_size if block_size > 1 else 4,
            first_draw_count=settings["chains"] * draws_per_chain,
        )
