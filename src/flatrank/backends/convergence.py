"""Sampling with longer chains until the effective sample size (ESS) and R-hat are acceptable."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from flatrank.backends.base import MIN_DRAWS_PER_CHAIN, PosteriorSample, Sampler, SampleRequest
from flatrank.core.config import ProtocolConfig
from flatrank.core.types import FitError, Status
from flatrank.stats.convergence import compute_diagnostics, compute_ess

Draws = TypeVar("Draws")

# Chains that disagree more than this may have a failed warm-up, so they start again.
_MAX_RHAT_TO_CONTINUE = 1.2
_LENGTH_MARGIN, _MIN_GROWTH = 1.15, 1.3


@dataclass(frozen=True)
class ConvergenceResult:
    """`ess` and `rhat` have a value for each quantity, which is NaN if its draws are all equal."""

    ess: np.ndarray
    rhat: np.ndarray
    min_ess: float = math.nan
    max_rhat: float = math.nan
    status: Status = Status.OK
    limiting_index: int = 0  # the quantity with the lowest ESS, or with an R-hat over the limit


@dataclass(frozen=True)
class SamplingResult(Generic[Draws]):
    """The last attempt at one fit."""

    sample: PosteriorSample
    draws: Draws
    convergence: ConvergenceResult
    doubling_count: int


def assess_convergence(
    draws: np.ndarray, checked_mask: np.ndarray, protocol: ProtocolConfig
) -> ConvergenceResult:
    """Check the quantities in `checked_mask`, given `draws` of shape (quantity, chain, draw)."""
    quantity_count, chain_count, draw_count = draws.shape
    rhat = np.full(quantity_count, np.nan)
    if protocol.independent:
        total_draw_count = float(chain_count * draw_count)
        return ConvergenceResult(np.full(quantity_count, total_draw_count), rhat, total_draw_count)
    if draw_count < MIN_DRAWS_PER_CHAIN:
        return ConvergenceResult(np.zeros(quantity_count), rhat, 0, status=Status.LOW_ESS)
    with np.errstate(all="ignore"):
        if protocol.ess_method == "basic":
            ess = compute_ess(draws)
        else:
            diagnostics = compute_diagnostics(draws)
            ess, rhat = np.fmin(diagnostics.ess_bulk, diagnostics.ess_tail), diagnostics.rhat
    # A NaN among the draws is reported as such, and not as a low ESS.
    checked_mask = checked_mask & ~np.isnan(ess) & ~np.isnan(draws).any(axis=(1, 2))
    if not checked_mask.any():
        return ConvergenceResult(ess, rhat)
    min_ess_index = int(np.where(checked_mask, ess, np.inf).argmin())
    max_rhat_index = int(np.where(checked_mask & ~np.isnan(rhat), rhat, 0).argmax())
    min_ess, max_rhat = float(ess[min_ess_index]), float(rhat[max_rhat_index])
    if max_rhat > protocol.max_rhat:
        status, limiting_index = Status.CHAINS_DISAGREE, max_rhat_index
    else:
        status = Status.LOW_ESS if min_ess < protocol.min_ess else Status.OK
        limiting_index = min_ess_index
    return ConvergenceResult(ess, rhat, min_ess, max_rhat, status, limiting_index)


def describe_convergence(result: ConvergenceResult, name: str, protocol: ProtocolConfig) -> str:
    if result.status == Status.LOW_ESS:
        return f"ESS of {name} is {result.min_ess:.0f}, under {protocol.min_ess:.0f}"
    if result.status == Status.CHAINS_DISAGREE:
        return f"chains disagree: R-hat of {name} is {result.max_rhat:.2f}"
    return ""


def sample_until_converged(
    sampler: Sampler,
    requests: Sequence[SampleRequest],
    assess_sample: Callable[[int, PosteriorSample], tuple[Draws, ConvergenceResult]],
    protocol: ProtocolConfig,
) -> list[SamplingResult[Draws] | FitError]:
    """Fit each request, with longer chains until it converges or reaches `max_extensions`.

    `assess_sample(request_index, sample)` returns the draws to keep and their diagnostics.
    """
    results: dict[int, SamplingResult[Draws] | FitError] = {}
    pending = dict(enumerate(requests))
    while pending:
        attempted, pending = pending, {}
        samples = sampler.sample_block(list(attempted.values()))
        for (index, request), sample in zip(attempted.items(), samples, strict=True):
            try:
                if isinstance(sample, FitError):
                    raise sample
                draws, convergence = assess_sample(index, sample)
            except FitError as error:
                results[index] = error
                continue
            doubling_count = math.ceil(math.log2(request.length_multiplier))
            results[index] = SamplingResult(sample, draws, convergence, doubling_count)
            is_at_limit = request.length_multiplier >= 2**protocol.max_extensions
            if convergence.status != Status.OK and not is_at_limit:
                previous = sample if sampler.can_continue else None
                pending[index] = _extend_request(request, previous, convergence, protocol)
    return [results[index] for index in range(len(requests))]


def _extend_request(
    request: SampleRequest,
    previous: PosteriorSample | None,
    convergence: ConvergenceResult,
    protocol: ProtocolConfig,
) -> SampleRequest:
    """Return the request for a longer fit, which continues `previous` where that is sound."""
    multiplier, max_multiplier = request.length_multiplier, 2**protocol.max_extensions
    shortfall = protocol.min_ess / max(convergence.min_ess, 1)
    # ESS estimates from short chains have high variance, so the length grows at most 4x per retry.
    is_adapted = not convergence.max_rhat > _MAX_RHAT_TO_CONTINUE
    if previous and is_adapted and protocol.extension == "adaptive":
        growth = min(max(_LENGTH_MARGIN * shortfall, _MIN_GROWTH), 4)
        multiplier = min(multiplier * growth, max_multiplier)
        return replace(request, length_multiplier=multiplier, previous=previous)
    multiplier = min(multiplier * (4 if shortfall > 2 else 2), max_multiplier)
    return SampleRequest(request.rng, request.data, multiplier, math.sqrt(multiplier))
