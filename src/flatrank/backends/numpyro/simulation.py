"""Draws parameters and outcomes from a NumPyro model, which gets None for each outcome."""

from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.infer.util import compute_log_probs
from numpyro.primitives import Messenger

from flatrank.backends.numpyro.program import draw_key
from flatrank.backends.numpyro.sites import Site, SiteSummary, trace_sites
from flatrank.backends.ppl.model import PplModel
from flatrank.core.types import FitError, Values, Variables


class ForwardSampler:
    """`absent_names` are keywords that `keywords` lack. Each may be an outcome."""

    def __init__(
        self,
        model: PplModel,
        keywords: Values,
        absent_names: Sequence[str],
        outcome_names: Sequence[str] | None,
    ) -> None:
        self._model, self._function = model, model.function
        # Only an array has an identity by which its site can be recognised.
        given = {k: np.array(v) if isinstance(v, float) else v for k, v in keywords.items()}
        given |= dict.fromkeys(absent_names)
        sites = self._trace_sites(given, "")
        self._site_names = self._find_outcome_sites(given, sites, absent_names)  # by keyword
        if not self._site_names:
            raise model.create_derivation_error(
                "no site has a keyword of the model as its `obs`, or is named after one"
            )
        model.check_outcome_names(self._site_names)
        self._site_names = {k: self._site_names[k] for k in outcome_names or self._site_names}
        self._keywords = keywords | dict.fromkeys(self._site_names)
        self._shapes = {name: sites[name].shape for name in self._site_names.values()}
        context = f"with None for {', '.join(self._site_names)}, "
        for name, site in self._trace_sites(self._keywords, context).items():
            if site.obstacle:
                raise model.create_derivation_error(f"'{name}' {site.obstacle}")
            if site.is_masked and name not in self._shapes:
                raise model.create_derivation_error(f"'{name}' has a masked prior")
            if site.is_observed:
                raise model.create_derivation_error(f"{context}'{name}' is still observed")
        self._draw_values = jax.jit(self._trace_simulation)

    def draw_simulation(self, rng: np.random.Generator) -> tuple[Variables, Variables]:
        try:
            truth, outcomes, log_densities = jax.device_get(self._draw_values(draw_key(rng)))
        except (FitError, NotImplementedError) as error:
            cause = str(error) or "a distribution has no method `sample`"
            raise self._model.create_derivation_error(cause) from error
        for name, (forward, conditioned) in log_densities.items():
            if np.isfinite(forward) and not np.isclose(forward, conditioned, 1e-6, 1e-6):
                raise self._model.create_derivation_error(
                    f"the distribution of '{name}' changes when {', '.join(outcomes)} is None"
                )
        return dict(truth), dict(outcomes)

    def _trace_sites(self, keywords: Values, context: str) -> dict[str, SiteSummary]:
        try:
            return trace_sites(self._function, keywords)
        except FitError as error:
            raise self._model.create_derivation_error(f"{context}{error}") from error

    def _find_outcome_sites(
        self, given: Values, sites: dict[str, SiteSummary], absent_names: Sequence[str]
    ) -> dict[str, str]:
        site_names = {}
        for name, site in sites.items():
            if site.is_observed and (site.keyword or name in given):
                site_names[site.keyword or name] = name
        for keyword in absent_names:
            if keyword in sites:
                site_names[keyword] = keyword
                continue
            with suppress(FitError):  # the model cannot take a scalar for this keyword
                probed_sites = trace_sites(self._function, given | {keyword: jnp.zeros((), int)})
                for name, site in probed_sites.items():
                    if site.keyword == keyword:
                        site_names[keyword] = name
        return site_names

    def _trace_simulation(self, key: Any) -> tuple[Values, Values, Values]:
        """Also return each site's log density, without and with the outcomes as keywords."""
        forward_model = _ExpandSites(self._function, self._shapes)
        trace = handlers.trace(handlers.seed(forward_model, key)).get_trace(**self._keywords)
        values = {name: site["value"] for name, site in trace.items() if site["type"] == "sample"}
        outcomes = OrderedDict((keyword, values[k]) for keyword, k in self._site_names.items())
        truth = OrderedDict((k, value) for k, value in values.items() if k not in self._shapes)
        forward, _ = compute_log_probs(self._function, (), self._keywords, values)
        seeded_model = handlers.seed(self._function, key)
        conditioned, _ = compute_log_probs(seeded_model, (), self._keywords | outcomes, truth)
        names = forward | conditioned
        return truth, outcomes, {k: (forward.get(k, 0), conditioned.get(k, 0)) for k in names}


class _ExpandSites(Messenger):
    """With no plate, only the observed value gives a site its shape. This restores that shape."""

    def __init__(self, model: Any, shapes: dict[str, tuple[int, ...]]) -> None:
        super().__init__(model)
        self._shapes = shapes

    def process_message(self, site: Site) -> None:
        if site["type"] == "sample" and site["name"] in self._shapes and site["value"] is None:
            distribution, shape = site["fn"], self._shapes[site["name"]]
            batch_shape = shape[: len(shape) - distribution.event_dim]
            site["fn"] = distribution.expand(
                np.broadcast_shapes(batch_shape, distribution.batch_shape)
            )
