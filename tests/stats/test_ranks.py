import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from flatrank.stats import bins, ranks

values = st.sampled_from([-np.inf, -1.5, 0.0, 2.0, np.inf])


@given(values, st.lists(values, min_size=1, max_size=12))
def test_a_rank_lies_between_the_draws_below_and_those_not_above(truth, draws):
    found = ranks.rank(np.full(400, truth), np.tile(draws, (400, 1)), np.random.default_rng(0))
    below, ties = sum(draw < truth for draw in draws), draws.count(truth)
    assert set(found.tolist()) == set(range(below, below + ties + 1))


def test_many_ties_give_flat_ranks():
    rng = np.random.default_rng(1)
    values = rng.poisson(0.5, (8000, 8))
    found = ranks.rank(values[:, 0], values[:, 1:], rng)
    assert stats.chisquare(np.bincount(found, minlength=8)).pvalue > 0.001


def test_nan_has_no_rank():
    truth, draws = np.array([np.nan, 0, 0]), np.array([[1, 2], [np.nan, 2], [-1, 2]])
    found = ranks.rank(truth, draws, np.random.default_rng(0))
    assert found.tolist() == [ranks.MISSING, ranks.MISSING, 1]


@given(st.integers(1, 500), st.integers(0, 5000))
def test_thinning_is_even(count, spare):
    steps = np.diff(ranks.get_thinning_indices(count + spare, count), prepend=-1)
    assert steps.sum() == count + spare and steps.min() >= 1 and np.ptp(steps) <= 1


@given(st.integers(0, 3000))
def test_pairs_are_distinct_and_capped(quantities):
    pairs = ranks.pairs(quantities)
    expected = min(quantities * (quantities - 1) // 2, ranks.MAX_PAIRS)
    assert len({(i, j) for i, j in pairs.tolist() if 0 <= i < j < quantities}) == expected


def test_pooled_summaries_cannot_tell_the_truth_from_a_draw():
    values = np.random.default_rng(2).standard_cauchy((20, 9))
    swapped = values.take([4, 1, 2, 3, 0, 5, 6, 7, 8], axis=1)
    means = [ranks.pooled_mean(each[:, 0], each[:, 1:]) for each in (values, swapped)]
    assert np.array_equal(*means)


def test_bins_are_64_ranks_wide_with_a_binomial_band():
    every = np.arange(1024)[:, None].repeat(2, axis=1)
    every[:, 1] //= 16
    counts = bins.histogram(ranks.to_uniform(every, np.array(1023)), bins.bin_count(1023))
    assert counts.tolist() == [[64] * 16, [1024] + [0] * 15]
    assert bins.band(1024, 16).tolist() == stats.binom.ppf([0.01, 0.99], 1024, 1 / 16).tolist()
