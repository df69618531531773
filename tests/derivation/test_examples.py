"""Derived simulators against the independent ones in examples/, by their distributions."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from flatrank.derivation.simulator import derive_simulator
from flatrank.stan.program import inspect_program

EXAMPLES = Path(__file__).parents[2] / "examples"
DRAW_COUNT = 3000
MIN_P_VALUE = 1e-3  # after the Bonferroni correction
DATA = {
    "bivariate_normal": {"N": 3, "Sigma": [[1, 0.8], [0.8, 1]]},
    "eight_schools": {"J": 3, "sigma": [15, 10, 2]},
    "gamma_rate": {"N": 5},
    "heavy_tails": {"N": 10},
    "regression": {"N": 3, "K": 2, "x": [[1, -2], [0.5, 3], [0, 1]]},
    "change_point": {"T": 5},
    "mixture": {"N": 20},
    "ordered_simplex": {"K": 4, "counts": [1, 2, 3, 4]},
}


class FixedPredictorGenerator:
    """Gives the regression example the fixed predictors where it would draw new ones."""

    def __init__(self, rng):
        self.rng, self.lognormal = rng, rng.lognormal

    def normal(self, *arguments, size=None):
        is_design = isinstance(size, tuple)
        return (
            np.array(DATA["regression"]["x"])
            if is_design
            else self.rng.normal(*arguments, size=size)
        )


def compute_statistics(draw, rng, data, names):
    """Return every element, and the difference of every pair, which depends on the coupling."""
    rows = []
    for _ in range(DRAW_COUNT):
        truth, outcomes = draw(rng, data)
        rows.append(np.concatenate([np.ravel((truth | outcomes)[name]) for name in names]))
    values = np.array(rows)
    first, second = np.triu_indices(values.shape[1], 1)
    return np.hstack([values, values[:, first] - values[:, second]])


def compute_p_value(example, program_name):
    program = inspect_program(EXAMPLES / example / f"{program_name}.stan")
    derived = derive_simulator(program, DATA[example])
    names = [*program.parameters, *derived.outcomes]
    rng = np.random.default_rng(1)
    actual = compute_statistics(derived.load_module().draw, rng, DATA[example], names)
    independent_draw = runpy.run_path(EXAMPLES / example / "simulate.py")["draw"]
    rng = FixedPredictorGenerator(rng) if example == "regression" else rng
    expected = compute_statistics(independent_draw, rng, DATA[example], names)
    return stats.ks_2samp(actual, expected, method="asymp").pvalue.min() * actual.shape[1]


@pytest.mark.parametrize(
    ("example", "program_name"),
    [
        ("bivariate_normal", "right"),
        ("eight_schools", "right"),
        ("eight_schools", "centred"),
        ("gamma_rate", "right"),
        ("heavy_tails", "right"),
        ("regression", "right"),
    ],
)
def test_matches_independent_simulator(example, program_name):
    assert compute_p_value(example, program_name) > MIN_P_VALUE


@pytest.mark.parametrize(
    ("example", "program_name"),
    [
        ("bivariate_normal", "no_correlation"),
        ("gamma_rate", "scale_for_rate"),
        ("regression", "wrong_index"),
    ],
)
def test_wrong_program_differs_from_independent_simulator(example, program_name):
    assert compute_p_value(example, program_name) < MIN_P_VALUE


def test_mixture_outcomes_match_independent_simulator():
    derived = derive_simulator(inspect_program(EXAMPLES / "mixture" / "right.stan"), {"N": 1})
    assert derived.supports_posterior_sbc and not derived.supports_prior_sbc
    observe = derived.load_module().observe
    independent_draw = runpy.run_path(EXAMPLES / "mixture" / "simulate.py")["draw"]
    rng, residuals = np.random.default_rng(1), []
    for _ in range(DRAW_COUNT):
        truth, outcomes = independent_draw(rng, {"N": 1})
        values = np.concatenate([outcomes["y"], observe(rng, truth, {"N": 1})["y"]])
        residuals.append((values - truth["mu"].mean()) * (truth["weight"] - 0.5))
    assert stats.ks_2samp(*np.transpose(residuals)).pvalue > MIN_P_VALUE


@pytest.mark.parametrize(
    ("example", "statement"),
    [("change_point", "target +="), ("mixture", "mean(mu) ~"), ("ordered_simplex", "shares ~")],
)
def test_underivable_example_is_named_by_line(example, statement):
    path = EXAMPLES / example / "right.stan"
    derived = derive_simulator(inspect_program(path), DATA[example])
    assert not derived.supports_prior_sbc
    assert statement in path.read_text().splitlines()[derived.problems[0].line - 1]
