"""The settings of each inference method for Stan programs, under CmdStanPy's names.

None leaves a setting at the engine's default.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval

from flatrank.core.config import ConfigSection, NonNegativeInt, PositiveFloat, PositiveInt


@dataclass(frozen=True)
class NutsOptions(ConfigSection):
    """Settings of the No-U-Turn sampler."""

    method: Literal["nuts"] = "nuts"
    """The inference method."""
    chains: PositiveInt | None = None
    """Number of chains. Default: 2."""
    iter_warmup: NonNegativeInt | None = None
    """Warm-up iterations per chain. Default: 300."""
    iter_sampling: PositiveInt | None = None
    """Sampling iterations per chain. Default: 3 times `protocol.min_ess` over all chains."""
    thin: PositiveInt | None = None
    """Keep every `thin`-th draw."""
    adapt_engaged: bool | None = None
    """Whether warm-up adapts the step size and the metric."""
    adapt_delta: Annotated[float, Interval(gt=0, lt=1)] | None = None
    """Target acceptance rate."""
    adapt_init_phase: NonNegativeInt | None = None
    """Iterations of the initial fast adaptation interval."""
    adapt_metric_window: NonNegativeInt | None = None
    """Iterations of the first window of metric adaptation."""
    adapt_step_size: NonNegativeInt | None = None
    """Iterations of the final fast adaptation interval."""
    max_treedepth: PositiveInt | None = None
    """Maximum depth of a trajectory's tree."""
    metric: Literal["unit_e", "diag_e", "dense_e"] | None = None
    """Form of the mass matrix."""
    step_size: PositiveFloat | None = None
    """Initial step size."""


@dataclass(frozen=True)
class AdviOptions(ConfigSection):
    """Settings of automatic differentiation variational inference."""

    method: Literal["advi"] = "advi"
    """The inference method."""
    algorithm: Literal["meanfield", "fullrank"] | None = None
    """The variational family."""
    iter: PositiveInt | None = None
    """Maximum number of iterations."""
    grad_samples: PositiveInt | None = None
    """Monte Carlo draws per gradient."""
    elbo_samples: PositiveInt | None = None
    """Monte Carlo draws per estimate of the ELBO."""
    eta: PositiveFloat | None = None
    """Step size scale. Setting it turns its adaptation off."""
    adapt_iter: PositiveInt | None = None
    """Iterations for the adaptation of `eta`."""
    tol_rel_obj: PositiveFloat | None = None
    """Relative tolerance for convergence."""
    eval_elbo: PositiveInt | None = None
    """Iterations between estimates of the ELBO."""


@dataclass(frozen=True)
class PathfinderOptions(ConfigSection):
    """Settings of Pathfinder."""

    method: Literal["pathfinder"] = "pathfinder"
    """The inference method."""
    num_paths: PositiveInt | None = None
    """Number of optimisation paths."""
    num_single_draws: PositiveInt | None = None
    """Draws per path."""
    num_elbo_draws: PositiveInt | None = None
    """Monte Carlo draws per estimate of the ELBO."""
    max_lbfgs_iters: PositiveInt | None = None
    """Maximum number of L-BFGS iterations."""
    history_size: PositiveInt | None = None
    """History size of L-BFGS."""
    psis_resample: bool | None = None
    """Whether the draws are resampled by Pareto-smoothed importance sampling."""


@dataclass(frozen=True)
class LaplaceOptions(ConfigSection):
    """Settings of the Laplace approximation."""

    method: Literal["laplace"] = "laplace"
    """The inference method."""
    jacobian: bool = True
    """Whether the mode is that of the density on the unconstrained scale."""


OPTIONS_TYPES: dict[str, type] = {
    "nuts": NutsOptions,
    "advi": AdviOptions,
    "pathfinder": PathfinderOptions,
    "laplace": LaplaceOptions,
}
