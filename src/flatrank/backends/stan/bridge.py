"""The marginal likelihood of a Stan program, from a converged fit and bridge sampling."""

from dataclasses import replace

import numpy as np

from flatrank.backends.base import Capabilities, PosteriorSample, SampleRequest
from flatrank.backends.convergence import (
    ConvergenceResult,
    assess_convergence,
    describe_convergence,
    sample_until_converged,
)
from flatrank.backends.marginal_likelihood import MarginalLikelihood, describe_large_error
from flatrank.backends.stan.engine import StanEngine
from flatrank.backends.stan.sampler import StanSampler
from flatrank.core.config import Study
from flatrank.core.types import FitError, Status, Values
from flatrank.core.variables import flatten_variables, get_root_name, split_complex
from flatrank.stats.bridge_sampling import LogEstimate, estimate_log_constant


class BridgeEstimator:
    """`engine` must keep every normalising constant, as it does in a `models` study."""

    def __init__(self, engine: StanEngine, study: Study) -> None:
        self._engine, self._protocol = engine, study.protocol
        study = replace(study, sampler=study.sampler | {"save_unconstrained": True})
        self._sampler = StanSampler(engine, study, Capabilities(log_density=True))

    def estimate_marginal(self, rng: np.random.Generator, data: Values) -> MarginalLikelihood:
        """Extend the chains until they converge and the standard error is within its limit."""
        if not self._engine.program.parameters:
            self._engine.bind_data(data)
            return MarginalLikelihood(self._engine.compute_constant_log_density())
        [result] = sample_until_converged(
            self._sampler,
            [SampleRequest(rng, data)],
            lambda _, sample: self._assess_sample(sample, rng),
            self._protocol,
        )
        if isinstance(result, FitError):
            raise result
        return replace(result.draws, doubling_count=result.doubling_count)

    def _assess_sample(
        self, sample: PosteriorSample, rng: np.random.Generator
    ) -> tuple[MarginalLikelihood, ConvergenceResult]:
        protocol, log_densities = self._protocol, sample.statistics["lp__"]
        checked_names = {*self._engine.program.parameters, "lp__"}
        checked = {k: a for k, a in sample.draws.items() if get_root_name(k) in checked_names}
        names, draws = flatten_variables(split_complex(checked), leading_axis_count=2)
        convergence = assess_convergence(draws, np.ones(len(names), bool), protocol)
        reason = describe_convergence(convergence, names[convergence.limiting_index], protocol)
        estimate = LogEstimate(float(log_densities[0, 0]), 0)  # if every parameter has size 0
        if (unconstrained := sample.state.unconstrained).size:
            estimate = estimate_log_constant(
                unconstrained, log_densities, self._engine.compute_log_densities, rng
            )
        min_ess, max_error = convergence.min_ess, protocol.max_marginal_error
        if not reason and estimate.standard_error > max_error:
            reason = describe_large_error(estimate.standard_error, max_error)
            # The variance falls as 1 / ESS, so this shortfall sets the next length of the chains.
            equivalent_ess = protocol.min_ess * (max_error / estimate.standard_error) ** 2
            convergence = replace(convergence, status=Status.LOW_ESS, min_ess=equivalent_ess)
        marginal = MarginalLikelihood(
            estimate.value,
            estimate.standard_error,
            convergence.status,
            reason,
            sample,
            log_densities.size,
            min_ess,
            convergence.max_rhat,
        )
        return marginal, convergence
