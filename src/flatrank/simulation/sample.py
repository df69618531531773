"""The second stage of a simulation: converged posterior draws, aligned with the truth."""

from collections.abc import Sequence

from flatrank.backends.base import PosteriorSample, Sampler, SampleRequest
from flatrank.backends.convergence import (
    ConvergenceResult,
    SamplingResult,
    assess_convergence,
    sample_until_converged,
)
from flatrank.core.config import Study
from flatrank.core.errors import InputError
from flatrank.core.random_streams import Stream, create_rng, seed_global_generators
from flatrank.core.types import FitError
from flatrank.core.user_functions import UserFunction
from flatrank.simulation.derived import add_derived_quantities
from flatrank.simulation.matching import AlignedDraws, align_draws
from flatrank.simulation.pilot import PilotSummary, get_pilot_count
from flatrank.simulation.simulate import SimulatedDataset

FitResult = SamplingResult[AlignedDraws]


class SamplingStage:
    def __init__(self, study: Study, sampler: Sampler, pilot_summary: PilotSummary) -> None:
        self._pilot_count = get_pilot_count(study)
        self._first_multiplier = pilot_summary.get("length_multiplier", 1)
        self._study, self._sampler = study, sampler
        self._derived = UserFunction(study.derived) if study.derived else None

    def sample_datasets(self, datasets: Sequence[SimulatedDataset]) -> list[FitResult | FitError]:
        """Return the result of each data set's fit, or the error that made it fail."""
        requests = []
        for dataset in datasets:
            rng = create_rng(self._study.seed, Stream.SAMPLER, dataset.index)
            seed_global_generators(rng)
            multiplier = 1 if dataset.index < self._pilot_count else self._first_multiplier
            requests.append(SampleRequest(rng, dataset.data, multiplier))
        return sample_until_converged(
            self._sampler,
            requests,
            lambda index, sample: self._assess_sample(datasets[index], sample),
            self._study.protocol,
        )

    def _assess_sample(
        self, dataset: SimulatedDataset, sample: PosteriorSample
    ) -> tuple[AlignedDraws, ConvergenceResult]:
        protocol, draws = self._study.protocol, sample.draws
        derived_truth = self._sampler.compute_derived_truth(dataset.truth, dataset.data, sample)
        truth = dataset.truth_variables | derived_truth
        if self._derived:
            truth, draws = add_derived_quantities(self._derived, truth, draws, dataset.data)
        aligned = align_draws(truth, draws, self._study.quantities)
        _, chain_count, draw_count = aligned.draws.shape
        if chain_count * draw_count < protocol.draws:
            raise InputError(
                f"The sampler gave {chain_count} chains of {draw_count} draws, but a rank needs "
                f"{protocol.draws} draws. Sample longer, or lower protocol.draws."
            )
        return aligned, assess_convergence(aligned.draws, aligned.marginal, protocol)
