"""Bayesian sparse multiple regression as a scikit-learn estimator."""

from dataclasses import replace
from functools import partial
from numbers import Integral

import numpy as np

from flatrank.core.errors import InputError
from flatrank.regression.base import BayesianRegression, RandomSeed, SamplingResult
from flatrank.regression.bsml.selection import select_terms
from flatrank.regression.chains import Runner, sample_until_converged
from flatrank.regression.cross_validation import cross_validate
from flatrank.regression.fitted import FittedModel
from flatrank.regression.metadata import Selection
from flatrank.regression.screening import Screening

MAX_WORK = 4_000_000  # predictors x the smaller of rows and predictors
_CHOICES = {
    "shrinkage": ("rows", "entries"),
    "rank_rule": ("uncertainty", "paper"),
    "noise": ("correlated", "diagonal"),
}
_FOLD_COUNT, _FOLD_WARMUP = 6, 160


class SparseReducedRankRegression(BayesianRegression):
    """Reduced-rank regression that selects a few of very many predictors.

    Parameters
    ----------
    rank : int or "auto"
        The number of factors. With "auto", shrinkage removes the redundant ones.
    max_rank : int
        The maximum number of factors that "auto" starts from.
    shrinkage : {"rows", "entries"}
        "rows" gives each predictor one horseshoe scale. "entries" gives it one for each factor,
        which is the paper's prior; its chains converge far more slowly.
    rank_rule : {"uncertainty", "paper"}
        Count the factors that exceed the posterior uncertainty of the fitted values or, as in the
        paper, the largest singular value of the residuals.
    noise : {"correlated", "diagonal"}
        Whether the outcomes' noise may be correlated. "diagonal" is the paper's model, which
        selects false predictors if the outcomes share noise.
    max_sweeps, random_state, n_jobs, verbose
        As for `ReducedRankRegression`.

    Attributes
    ----------
    coef_, intercept_, rank_, held_out_r_squared_, converged_, diagnostics_
        As for `ReducedRankRegression`. Predictions use `coef_`.
    support_ : boolean array of shape (terms,)
        Whether each column of `coef_` is selected.
    selected_ : list of str
        The names of the selected terms, largest first.
    sparse_coef_ : array of shape (outcomes, terms)
        `coef_` restricted to the selected terms and truncated to `rank_`.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(50, 80))
    >>> Y = np.outer(3 * X[:, 7] - X[:, 20], [1, 2, -1]) + 0.3 * rng.normal(size=(50, 3))
    >>> SparseReducedRankRegression().fit(X, Y).selected_[:2]
    ['x7', 'x20']
    """

    model_name = "bsml"

    def __init__(
        self,
        rank: int | str = "auto",
        *,
        max_rank: int = 20,
        shrinkage: str = "rows",
        rank_rule: str = "uncertainty",
        noise: str = "correlated",
        max_sweeps: int = 20_000,
        random_state: RandomSeed = 1,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.rank = rank
        self.max_rank = max_rank
        self.shrinkage = shrinkage
        self.rank_rule = rank_rule
        self.noise = noise
        self.max_sweeps = max_sweeps
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def support_(self) -> np.ndarray:
        return self._retained_fractions > 0

    @property
    def selected_(self) -> list[str]:
        terms = self.fitted_model_.design.terms
        return [terms[index] for index in self._selection.indices]

    @property
    def sparse_coef_(self) -> np.ndarray:
        model = self.fitted_model_
        sparse = self._retained_fractions[:, None] * model.posterior.coefficients
        return self._match_y_shape(sparse @ self._selection.projection * model.unit_factors).T

    @property
    def _selection(self) -> Selection:
        assert self.fitted_model_.selection is not None
        return self.fitted_model_.selection

    @property
    def _retained_fractions(self) -> np.ndarray:
        fractions = np.zeros(len(self.fitted_model_.posterior.coefficients))
        fractions[self._selection.indices] = self._selection.retained_fractions
        return fractions

    def _sample_posterior(
        self, x: np.ndarray, y: np.ndarray, screening: Screening, runner: Runner
    ) -> SamplingResult:
        # Imported here, so that predicting from a stored fit does not load numba.
        from flatrank.regression.bsml.chain import WARMUP_SWEEP_COUNT, SparseChain

        full_rank = min(x.shape[1], y.shape[1])
        factor_count = min(full_rank, self.max_rank) if self.rank == "auto" else int(self.rank)
        entrywise, is_correlated = self.shrinkage == "entries", self.noise == "correlated"

        def create_chain(
            training_x: np.ndarray, rows: np.ndarray, rng: np.random.Generator
        ) -> SparseChain:
            return SparseChain(training_x, y[rows], rng, factor_count, entrywise, is_correlated)

        validation = cross_validate(
            x, y, screening, create_chain, runner, _FOLD_COUNT, _FOLD_WARMUP
        )
        factory = partial(create_chain, x, np.ones(len(x), bool))
        posterior = sample_until_converged(factory, runner, WARMUP_SWEEP_COUNT, thin=2)
        return SamplingResult(posterior, factor_count, validation.compute_r_squared(factor_count))

    def _postprocess_model(self, model: FittedModel, x: np.ndarray, y: np.ndarray) -> FittedModel:
        fixed_rank = None if self.rank == "auto" else int(self.rank)
        selection, rank = select_terms(model.posterior, x, y, self.rank_rule, fixed_rank)
        return replace(model, selection=selection, rank=rank)

    def _check_parameters(self, row_count: int, predictor_count: int, outcome_count: int) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be '{choices[0]}' or '{choices[1]}', not {value!r}.")
        if not isinstance(self.max_rank, Integral) or self.max_rank < 1:
            raise InputError(f"max_rank must be a whole number from 1, not {self.max_rank!r}.")
        self._check_rank(min(predictor_count, outcome_count))
        if predictor_count * min(row_count, predictor_count) > MAX_WORK:
            raise InputError(
                f"{row_count:,} rows by {predictor_count:,} predictors exceeds this model's limit: "
                f"predictors x the smaller of the two may be {MAX_WORK:,}, as in 200 by 20,000."
            )
