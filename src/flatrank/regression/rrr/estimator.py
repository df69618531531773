"""Robust Bayesian reduced-rank regression as a scikit-learn estimator."""

from collections.abc import Callable
from functools import partial

import numpy as np

from flatrank.core.errors import InputError
from flatrank.regression.base import BayesianRegression, RandomSeed, SamplingResult
from flatrank.regression.chains import Runner, sample_until_converged
from flatrank.regression.cross_validation import CrossValidation, cross_validate
from flatrank.regression.metadata import RankScores
from flatrank.regression.screening import Screening

MODEL_NAME_BY_PRIOR = {"half-normal": "rrr", "horseshoe": "rrr-horseshoe"}
MAX_WORK = 1_000_000_000  # rows x predictors x the smaller of the two
MAX_OUTCOME_CELLS = 2_000_000
_INITIAL_MAX_RANK = 20
_SMALL_ROW_COUNT = 100
_FOLD_WARMUP = 40  # sweeps


class ReducedRankRegression(BayesianRegression):
    """Regression of several outcomes on a few linear combinations of the predictors.

    The noise is multivariate Student-t, with a mixture component for cellwise outliers.

    Parameters
    ----------
    rank : int or "auto"
        The number of factors. "auto" chooses it by cross-validation, and fits at least one more.
    prior : {"half-normal", "horseshoe"}
        The prior of the predictors' scales. Use "horseshoe" if few of many predictors matter.
    max_sweeps : int
        The number of sweeps after which each chain stops, even if the fit has not converged.
    random_state : int, RandomState or None
        The seed. Results do not depend on `n_jobs`.
    n_jobs : int or None
        The number of threads; -1 for all cores.
    verbose : bool
        Whether to show a progress bar in a terminal or notebook.

    Attributes
    ----------
    coef_ : array of shape (outcomes, terms)
        The posterior mean, in the units of the data. A term is a numeric predictor or one
        indicator of a categorical predictor.
    intercept_ : array of shape (outcomes,)
    rank_ : int
        The requested or chosen rank; 0 if the predictors do not improve held-out predictions.
    held_out_r_squared_ : series of shape (outcomes,)
        1 minus the cross-validated squared error over that of the outcome's mean.
    converged_ : bool
    diagnostics_ : Diagnostics
        The worst `rhat`, `ess_bulk` and `ess_tail`, and the number of `sweeps`.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(60, 4))
    >>> Y = np.outer(X[:, 0] - X[:, 1], [1, 2, -1]) + 0.3 * rng.normal(size=(60, 3))
    >>> estimator = ReducedRankRegression().fit(X, Y)
    >>> estimator.rank_, estimator.predict(X[:5]).shape
    (1, (5, 3))
    """

    def __init__(
        self,
        rank: int | str = "auto",
        *,
        prior: str = "half-normal",
        max_sweeps: int = 50_000,
        random_state: RandomSeed = 1,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.rank = rank
        self.prior = prior
        self.max_sweeps = max_sweeps
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def model_name(self) -> str:
        return MODEL_NAME_BY_PRIOR[self.prior]

    def _sample_posterior(
        self, x: np.ndarray, y: np.ndarray, screening: Screening, runner: Runner
    ) -> SamplingResult:
        # Imported here, so that predicting from a stored fit does not load numba.
        from flatrank.regression.rrr.chain import GibbsChain
        from flatrank.regression.rrr.model import create_problem

        def create_chain(
            factor_count: int, training_x: np.ndarray, rows: np.ndarray, rng: np.random.Generator
        ) -> GibbsChain:
            problem = create_problem(
                training_x,
                y[rows],
                factor_count,
                self.prior == "horseshoe",
                screening.is_protected[rows],
                is_gaussian=bool(screening.is_skewed.any()),
            )
            return GibbsChain(problem, factor_count, rng)

        def validate_rank(factor_count: int) -> CrossValidation:
            fold_count = 10 if len(x) <= _SMALL_ROW_COUNT else 6
            factory = partial(create_chain, factor_count)
            return cross_validate(x, y, screening, factory, runner, fold_count, _FOLD_WARMUP)

        scores = None
        if self.rank == "auto":
            validation, scores = _search_rank(validate_rank, min(*x.shape, y.shape[1]))
            rank, factor_count = scores.rank, scores.factor_count
        else:
            rank = factor_count = int(self.rank)
            validation = validate_rank(rank)
        factory = partial(create_chain, factor_count, x, np.ones(len(x), bool))
        posterior = sample_until_converged(factory, runner)
        return SamplingResult(posterior, rank, validation.compute_r_squared(factor_count), scores)

    def _check_parameters(self, row_count: int, predictor_count: int, outcome_count: int) -> None:
        if self.prior not in MODEL_NAME_BY_PRIOR:
            raise InputError(f"prior must be 'half-normal' or 'horseshoe', not {self.prior!r}.")
        self._check_rank(min(predictor_count, outcome_count))
        if row_count * predictor_count * min(row_count, predictor_count) > MAX_WORK:
            raise InputError(
                f"{row_count:,} rows by {predictor_count:,} predictors exceeds this model's limit: "
                f"rows x predictors x the smaller of the two may be {MAX_WORK:,}, as in 1,000 by "
                "1,000."
            )
        if row_count * outcome_count > MAX_OUTCOME_CELLS:
            raise InputError(
                f"{row_count:,} rows by {outcome_count:,} outcomes exceeds this model's limit of "
                f"{MAX_OUTCOME_CELLS:,} values."
            )


def _search_rank(
    validate_rank: Callable[[int], CrossValidation], full_rank: int
) -> tuple[CrossValidation, RankScores]:
    """Cross-validate, and double the number of factors while the chosen rank is near it."""
    max_rank = min(full_rank, _INITIAL_MAX_RANK)
    while True:
        validation = validate_rank(max_rank)
        scores = validation.score_ranks(max_rank)
        if scores.rank < max_rank - 1 or max_rank == full_rank:
            return validation, scores
        max_rank = min(full_rank, 2 * max_rank)
