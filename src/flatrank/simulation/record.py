"""The third stage of a simulation: the record that is stored in place of its draws."""

import numpy as np

from flatrank.backends.convergence import ConvergenceResult, describe_convergence
from flatrank.core.config import MAX_QUANTITIES, ProtocolConfig, Study
from flatrank.core.random_streams import Stream, create_rng
from flatrank.core.types import Status, Variables
from flatrank.core.variables import flatten_variables, get_root_name, split_complex
from flatrank.simulation import joint_statistics
from flatrank.simulation.features import compute_data_features
from flatrank.simulation.matching import AlignedDraws
from flatrank.simulation.sample import FitResult
from flatrank.simulation.simulate import SimulatedDataset
from flatrank.stats import ranks
from flatrank.stats.scores import compute_normal_scores
from flatrank.storage.records import Records

_ESS_PER_JOINT_DRAW = 3


def create_fit_record(dataset: SimulatedDataset, fit: FitResult, study: Study) -> Records:
    rng = create_rng(study.seed, Stream.TIES, dataset.index)
    record = create_ranked_record(dataset.index, fit.draws, fit.convergence, study.protocol, rng)
    data = dataset.simulated_data
    if ranked_names := data.keys() & dataset.truth_variables.keys() & fit.sample.draws.keys():
        # A ranked variable is unknown to the model, even if the simulator also returned it as
        # data, unless every draw equals it.
        is_known = record["one_value"][0]
        unknown_roots = {get_root_name(record.names[i]) for i in np.flatnonzero(~is_known).tolist()}
        ranked_names -= set(map(get_root_name, record.names)) - unknown_roots
        data = {name: value for name, value in data.items() if name not in ranked_names}
    record = record.with_data(*compute_data_features(data, dataset.fixed_data))
    return record.with_outcome(
        divergences=fit.sample.divergence_count, extensions=fit.doubling_count
    )


def create_failure_record(index: int, truth: Variables, status: Status, reason: str) -> Records:
    """Return the record of a simulation that gave no draws. It holds only the truth."""
    names, values = flatten_variables(split_complex(truth))
    columns = {"simulation": [index], "truth": values[None, :MAX_QUANTITIES]}
    return Records(columns, names[:MAX_QUANTITIES]).with_outcome(status=status, reason=reason)


@np.errstate(all="ignore")
def create_ranked_record(
    index: int,
    aligned: AlignedDraws,
    convergence: ConvergenceResult,
    protocol: ProtocolConfig,
    rng: np.random.Generator,
) -> Records:
    """Return the record of simulation `index`, without data features. `rng` breaks ties."""
    truth, is_marginal = aligned.truth, aligned.marginal_mask
    draws = aligned.draws.reshape(len(truth), -1)
    total_draw_count = draws.shape[1]
    max_rank = min(protocol.draws, total_draw_count)
    # With `max_rank + 1` draws, as the preset files2019 has, this discards the first.
    draw_indices = ranks.get_thinning_indices(total_draw_count, max_rank)
    candidates = np.concatenate([truth[:, None], draws.take(draw_indices, axis=1)], axis=1)
    scores, sorted_candidates = compute_normal_scores(candidates)
    has_ties = ranks.find_tied_rows(sorted_candidates)
    is_single_valued = ranks.find_single_valued_rows(sorted_candidates, has_ties, aligned.epsilon)
    candidates[is_single_valued] = scores[is_single_valued] = 0

    def select_joint_draw_indices(available_count: int, ess: float) -> np.ndarray:
        """Joint statistics are the most sensitive to autocorrelation, so they get fewer draws."""
        is_limited = not (protocol.independent or protocol.is_quick or np.isnan(ess))
        draw_count = min(max(ess // _ESS_PER_JOINT_DRAW, 1), max_rank) if is_limited else max_rank
        return ranks.get_thinning_indices(available_count, int(draw_count))

    true_ranks = ranks.compute_ranks(candidates[:, 0], candidates[:, 1:], rng)
    max_ranks = np.full(len(truth), max_rank)
    for row in np.flatnonzero(~is_marginal & ~is_single_valued):
        joint_draws = draws[row, select_joint_draw_indices(total_draw_count, convergence.ess[row])]
        true_ranks[row] = ranks.compute_ranks(truth[[row]], joint_draws[None], rng)[0]
        max_ranks[row] = len(joint_draws)
    true_ranks[np.isnan(truth) | np.isnan(draws).any(axis=1)] = ranks.MISSING_RANK

    joint_indices = select_joint_draw_indices(max_rank, convergence.min_ess)
    if len(joint_indices) < max_rank:
        scores, _ = compute_normal_scores(candidates[:, np.append(0, 1 + joint_indices)])
    marginal_count = int(is_marginal.sum())
    pairs = ranks.select_pairs(marginal_count)
    plan = joint_statistics.plan_variable_statistics(aligned.names[:marginal_count])
    statistics = joint_statistics.compute_joint_statistics(scores, pairs, plan)
    joint_ranks = ranks.compute_ranks(statistics[:, 0], statistics[:, 1:], rng).astype(np.int16)
    means = draws.mean(axis=1)
    deviations = draws - means[:, None]
    vectors = {
        "rank": true_ranks,
        "max_rank": max_ranks,
        "truth": truth,
        "mean": means,
        "sd": np.sqrt(np.vecdot(deviations, deviations) / total_draw_count),
        "ess": convergence.ess,
        # Sorted first, so that rounding cannot tell the truth from a draw. A joint quantity is
        # ranked among other draws than these, so it has no pooled mean.
        "pooled_mean": np.where(is_marginal, sorted_candidates.mean(axis=1), np.nan),
        "one_value": is_single_valued,
        "has_ties": has_ties,
        "reference_rank": ranks.compute_ranks(candidates[:, -1], candidates[:, :-1], rng),
        "pair_rank": joint_ranks[: len(pairs)],
        "variable_rank": joint_ranks[len(pairs) :],
    }
    limiting_name = aligned.names[convergence.limiting_index]
    record = Records(
        {name: vector[None] for name, vector in vectors.items()},
        aligned.names,
        is_ranked=True,
        pairs=pairs,
        unranked_names=aligned.unranked_names,
        untested_names=aligned.untested_names,
        variable_statistics=plan.labels,
    ).with_outcome(
        simulation=index,
        status=convergence.status,
        reason=describe_convergence(convergence, limiting_name, protocol),
        limiting="" if protocol.independent else limiting_name,
        min_ess=convergence.min_ess,
        max_rhat=convergence.max_rhat,
        draws=total_draw_count,
        pair_max_rank=len(joint_indices),
    )
    if aligned.pointwise_log_lik is None:
        return record
    pointwise = joint_statistics.rank_pointwise_log_lik(
        *aligned.pointwise_log_lik, draw_indices[joint_indices], rng
    )
    return record.with_sparse_vector("pointwise_rank", *pointwise)
