"""Draws against log densities, which test_translation.py compares with Stan's."""

import numpy as np
import pytest
from scipy import stats

from flatrank.derivation import runtime as stan

DRAW_COUNT = 20_000
MIN_P_VALUE = 1e-4
ARGUMENTS = {"finite": [-0.4, 1.3], "positive": [1.7, 0.6, 2.5], "nonnegative": [7]}
SCIPY_FAMILIES = [x for x in stan.FAMILIES.values() if x.to_scipy and not x.convert_arguments]


def create_distribution(family):
    values = {domain: iter(items) for domain, items in ARGUMENTS.items()}
    return family(*(next(values[x]) if x in values else 0.3 for x in family.domains))


def compute_p_value(draws, distribution, lower=-np.inf, upper=np.inf):
    """Test the randomised probability integral transform of `draws` for uniformity."""
    name, *arguments = distribution.family.to_scipy(*distribution.arguments)
    sf = getattr(stats, name)(*arguments).sf
    step = distribution.family.is_discrete
    fraction = np.random.default_rng(2).random(len(draws))
    values = sf(draws) + fraction * (sf(draws - step) - sf(draws))
    return stats.kstest((values - sf(upper)) / (sf(lower - step) - sf(upper)), "uniform").pvalue


@pytest.mark.parametrize("family", SCIPY_FAMILIES, ids=lambda family: family.name)
def test_draws_follow_the_density(family):
    distribution = create_distribution(family)
    draws = distribution.draw(np.random.default_rng(1), (DRAW_COUNT,))
    assert compute_p_value(draws, distribution) > MIN_P_VALUE
    assert family.support[0] <= draws.min() and draws.max() <= family.support[1]


def test_p_value_detects_another_scale():
    draws = stan.normal(0, 1.1).draw(np.random.default_rng(1), (DRAW_COUNT,))
    assert compute_p_value(draws, stan.normal(0, 1)) < MIN_P_VALUE


@pytest.mark.parametrize(
    ("distribution", "lower", "upper"),
    [
        (stan.student_t(3, 1, 2), 1, np.inf),
        (stan.normal(0, 1), 20, np.inf),
        (stan.cauchy(0, 1), -3, 0.5),
        (stan.gamma(2, 1), 60, 62),
        (stan.poisson(3), 2, 5),
        (stan.poisson(3), 30, np.inf),
        (stan.poisson(1e-20), 1, np.inf),
    ],
)
def test_truncated_draws(distribution, lower, upper):
    draws = distribution.truncate(lower, upper).draw(np.random.default_rng(1), (DRAW_COUNT,))
    assert lower <= draws.min() and draws.max() <= upper
    assert compute_p_value(draws, distribution, lower, upper) > MIN_P_VALUE


def test_truncated_normal_where_the_tail_probability_underflows():
    draws = stan.normal(-100, 1).truncate(lower=0).draw(np.random.default_rng(1), (DRAW_COUNT,))
    assert draws.mean() == pytest.approx(1 / 100, rel=0.03)


def test_von_mises_draws():
    draws = stan.von_mises(0.0, 2.0).draw(np.random.default_rng(1), (DRAW_COUNT,))
    assert stats.kstest(draws, stats.vonmises(2).cdf).pvalue > MIN_P_VALUE


@pytest.mark.parametrize(
    "distribution",
    [stan.normal(0, -1), stan.normal(np.nan, 1), stan.uniform(1, 0), stan.bernoulli(1.5)],
)
def test_invalid_argument_is_rejected(distribution):
    with pytest.raises(stan.RejectionError):
        distribution.draw(np.random.default_rng(1))
