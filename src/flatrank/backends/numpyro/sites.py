"""The sites of a NumPyro model, found by tracing it with no compilation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.distributions.transforms import biject_to

from flatrank.core.types import Values

Site = dict[str, Any]


@dataclass(frozen=True)
class SiteSummary:
    shape: tuple[int, ...]
    unconstrained_shape: tuple[int, ...] | None  # None if the site is observed or discrete
    is_observed: bool
    is_factor: bool
    is_masked: bool
    keyword: str | None  # the keyword argument that is its observed value
    obstacle: str | None  # why a draw from its distribution would not follow the model's density


def summarize_sites(model: Callable[..., Any], keywords: Values) -> dict[str, SiteSummary]:
    """Return the sample sites of `model(**keywords)`. Call this within a JAX trace."""
    substituted = handlers.substitute(model, substitute_fn=_get_feasible_value)
    trace = handlers.trace(handlers.seed(substituted, 0)).get_trace(**keywords)
    sites = {name: site for name, site in trace.items() if site["type"] == "sample"}
    return {name: _summarize_site(site, keywords) for name, site in sites.items()}


def trace_sites(model: Callable[..., Any], keywords: Values) -> dict[str, SiteSummary]:
    """Like `summarize_sites`, within a trace of its own."""
    sites: dict[str, SiteSummary] = {}
    jax.eval_shape(lambda: sites.update(summarize_sites(model, keywords)))
    return sites


def _get_feasible_value(site: Site) -> Any:
    if site["type"] != "sample" or site["is_observed"]:
        return None
    distribution = site["fn"]
    dtype = int if distribution.support.is_discrete else float
    shape = distribution.shape(site["kwargs"].get("sample_shape", ()))
    return distribution.support.feasible_like(jnp.zeros(shape, dtype))


def _summarize_site(site: Site, keywords: Values) -> SiteSummary:
    distribution, shape, is_observed = site["fn"], jnp.shape(site["value"]), site["is_observed"]
    unconstrained_shape = None
    if not is_observed and not distribution.support.is_discrete:
        unconstrained_shape = biject_to(distribution.support).inverse_shape(shape)
    wrappers = [distribution]
    while hasattr(wrappers[-1], "base_dist"):
        wrappers.append(wrappers[-1].base_dist)
    is_factor, obstacle = isinstance(wrappers[-1], dist.Unit), None
    if is_factor:
        obstacle = "is a factor"
    elif isinstance(wrappers[-1], dist.ImproperUniform):
        obstacle = "has a flat prior"
    elif site["scale"] is not None:
        obstacle = "has a scaled log density"
    is_masked = any(isinstance(each, dist.MaskedDistribution) for each in wrappers)
    keyword = next((name for name, value in keywords.items() if value is site["value"]), None)
    return SiteSummary(
        shape, unconstrained_shape, is_observed, is_factor, is_masked, keyword, obstacle
    )
