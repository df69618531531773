"""Sampler settings as arguments of CmdStan's command line."""

from collections.abc import Mapping
from typing import Any

# For each method and setting: the argument group that holds it, and its name there.
_ARGUMENTS: dict[str, dict[str, tuple[str, str]]] = {
    "nuts": {
        "chains": ("", "num_chains"),
        "iter_warmup": ("", "num_warmup"),
        "iter_sampling": ("", "num_samples"),
        "thin": ("", "thin"),
        "algorithm": ("", "algorithm"),
        "adapt_engaged": ("adapt", "engaged"),
        "adapt_delta": ("adapt", "delta"),
        "adapt_init_phase": ("adapt", "init_buffer"),
        "adapt_metric_window": ("adapt", "window"),
        "adapt_step_size": ("adapt", "term_buffer"),
        "metric": ("algorithm=hmc", "metric"),
        "metric_file": ("algorithm=hmc", "metric_file"),
        "step_size": ("algorithm=hmc", "stepsize"),
        "max_treedepth": ("algorithm=hmc", "engine=nuts max_depth"),
    },
    "advi": {
        "algorithm": ("", "algorithm"),
        "iter": ("", "iter"),
        "grad_samples": ("", "grad_samples"),
        "elbo_samples": ("", "elbo_samples"),
        "eta": ("", "eta"),
        "tol_rel_obj": ("", "tol_rel_obj"),
        "eval_elbo": ("", "eval_elbo"),
        "adapt_engaged": ("adapt", "engaged"),
        "adapt_iter": ("adapt", "iter"),
    },
    "pathfinder": {
        "num_paths": ("", "num_paths"),
        "num_single_draws": ("", "num_draws"),
        "num_elbo_draws": ("", "num_elbo_draws"),
        "max_lbfgs_iters": ("", "max_lbfgs_iters"),
        "history_size": ("", "history_size"),
        "psis_resample": ("", "psis_resample"),
    },
    "laplace": {"jacobian": ("", "jacobian")},
}


def format_arguments(settings: Mapping[str, Any]) -> list[str]:
    """Return the arguments that follow the method's name. CmdStan accepts each group once."""
    if "eta" in settings:
        settings = {**settings, "adapt_engaged": False}  # adaptation would replace eta
    arguments, open_group = [], ""
    for key, (group, name) in _ARGUMENTS[settings["method"]].items():
        if (value := settings.get(key)) is None:
            continue
        if group != open_group:
            arguments.append(open_group := group)
        arguments += f"{name}={int(value) if isinstance(value, bool) else value}".split()
    return arguments
