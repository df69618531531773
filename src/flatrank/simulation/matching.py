"""Pairing true values with posterior draws, element by element."""

from dataclasses import dataclass

import numpy as np

from flatrank.core.config import MAX_QUANTITIES
from flatrank.core.errors import InputError, suggest_alternative
from flatrank.core.types import JOINT_NAMES, Variables
from flatrank.core.variables import flatten_variables, get_root_name, split_complex


@dataclass(frozen=True)
class AlignedDraws:
    """The quantities that truth and posterior share, with a row for each."""

    names: tuple[str, ...]
    truth: np.ndarray
    draws: np.ndarray  # (quantities, chains, draws)
    epsilon: float  # of the least precise draws
    unranked: tuple[str, ...]

    @property
    def marginal(self) -> np.ndarray:
        """All but the joint quantities, which come last."""
        joint = sum(name in JOINT_NAMES for name in self.names[-2:])
        return np.arange(len(self.names)) < len(self.names) - joint


def align_draws(truth: Variables, draws: Variables, wanted: list[str] | None) -> AlignedDraws:
    truth, draws = split_complex(truth), split_complex(draws)
    if "log_lik" in truth and "log_lik" in draws:
        truth["log_lik"] = np.asarray(truth["log_lik"].sum())
        draws["log_lik"] = draws["log_lik"].reshape(*draws["log_lik"].shape[:2], -1).sum(axis=2)
    shared = sorted((name for name in draws if name in truth), key=_joint_last)
    both = {*shared, "lp__"}
    lone = [name for name, array in (draws | truth).items() if array.size and name not in both]
    if wanted is not None:
        _check_wanted(wanted, truth, draws)
        shared = [name for name in shared if name in wanted or _roots_hold(wanted, name)]
    true_values = {name: _comparable(name, truth[name], draws[name]) for name in shared}
    count = sum(array.size for array in true_values.values())
    if not count:
        raise InputError(
            f"The truth ({', '.join(truth) or 'empty'}) and the posterior ({', '.join(draws)}) "
            "have no name in common, so there is nothing to rank."
        )
    if wanted is None or not any("[" in name for name in wanted):
        check_count(count, "The study")
    names, flat_truth = flatten_variables(true_values)
    _, flat_draws = flatten_variables({name: draws[name] for name in shared}, leading_axis_count=2)
    if wanted is not None and not set(wanted) <= set(shared):
        chosen = _chosen_elements(wanted, names)
        names = tuple(names[at] for at in chosen)
        flat_truth, flat_draws = flat_truth[chosen], flat_draws[chosen]
    floats = [draws[name].dtype for name in shared if draws[name].dtype.kind == "f"]
    epsilon = max(float(np.finfo(dtype).eps) for dtype in {np.dtype(float), *floats})
    return AlignedDraws(names, flat_truth, flat_draws, epsilon, tuple(lone))


def check_count(quantities: int, source: str) -> None:
    if quantities > MAX_QUANTITIES:
        raise InputError(
            f"{source} has {quantities:,} quantities, and the limit is {MAX_QUANTITIES:,}. "
            "Rank fewer: a study file chooses them with `quantities`."
        )


def _joint_last(name: str) -> int:
    return JOINT_NAMES.index(name) if name in JOINT_NAMES else -1


def _roots_hold(wanted: list[str], name: str) -> bool:
    return any(get_root_name(entry) == get_root_name(name) for entry in wanted)


def _check_wanted(wanted: list[str], truth: Variables, draws: Variables) -> None:
    for side, variables in ("truth", truth), ("posterior", draws):
        roots = {get_root_name(name) for name in variables}
        for entry in wanted:
            if get_root_name(entry) not in roots:
                hint = suggest_alternative(entry, roots)
                raise InputError(f"quantities: the {side} has no '{entry}'.{hint}")


def _chosen_elements(wanted: list[str], names: tuple[str, ...]) -> list[int]:
    entries = {entry.replace(" ", "") if "[" in entry else entry for entry in wanted}
    keys = [{name, get_root_name(name), name.partition("[")[0]} & entries for name in names]
    for entry in sorted(entries.difference(*keys)):
        raise InputError(
            f"quantities: there is no element '{entry}'.{suggest_alternative(entry, names)}"
        )
    return [at for at, key in enumerate(keys) if key]


def _comparable(name: str, truth: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The truth in the shape and precision of a draw."""
    shape = draws.shape[2:]
    if truth.shape != shape and not (truth.size == np.prod(shape) <= 1):
        raise InputError(
            f"'{name}' has shape {truth.shape} in the truth, but {shape} in each posterior draw "
            f"(of {draws.shape[0]} chains with {draws.shape[1]} draws each)."
        )
    return truth.reshape(shape).astype(draws.dtype if draws.dtype.kind == "f" else float)
