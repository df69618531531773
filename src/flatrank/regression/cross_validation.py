"""Cross-validation, for the choice of rank and for each outcome's held-out accuracy.

Each fold is fitted once, with more factors than are needed, and its coefficients are truncated to
every lower rank. Unlike importance sampling, this remains valid with more predictors than rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from flatrank.regression.chains import Chain, Runner
from flatrank.regression.metadata import RankScores
from flatrank.regression.screening import Screening

# Takes the training rows of the centred predictors, the mask of those rows, and a generator.
ChainFactory = Callable[[np.ndarray, np.ndarray, np.random.Generator], Chain]

_BLOCK_SIZE = 10  # sweeps
_SAMPLING_BLOCK_COUNT = 8
_ROBUST_NU, _GAUSSIAN_NU = 4.0, 1e6


@dataclass(frozen=True)
class _FoldPrediction:
    """The prediction at rank r is intercept + scores[:, :r] @ loadings[:r]."""

    is_held_out: np.ndarray
    intercept: np.ndarray
    scores: np.ndarray
    loadings: np.ndarray


@dataclass(frozen=True)
class CrossValidation:
    folds: list[_FoldPrediction]
    y: np.ndarray  # standardised, with NaN for missing values and gross outliers
    is_skewed: np.ndarray

    def compute_residuals(self, rank: int) -> np.ndarray:
        """Return the held-out residuals, of shape (rows, outcomes), with `rank` factors."""
        residuals = self.y.copy()
        for fold in self.folds:
            fitted = fold.intercept + fold.scores[:, :rank] @ fold.loadings[:rank]
            residuals[fold.is_held_out] -= fitted
        return residuals

    def compute_r_squared(self, rank: int) -> list[float]:
        """Return 1 minus each outcome's held-out squared error over that of the training mean."""
        baseline_error = np.zeros(self.y.shape[1])
        for fold in self.folds:
            training_y = self.y[~fold.is_held_out]
            mean = np.nansum(training_y, axis=0) / (~np.isnan(training_y)).sum(axis=0).clip(1)
            baseline_error += np.nansum((self.y[fold.is_held_out] - mean) ** 2, axis=0)
        error = np.nansum(self.compute_residuals(rank) ** 2, axis=0)
        return (1 - error / np.maximum(baseline_error, 1e-12)).tolist()

    def score_ranks(self, max_rank: int) -> RankScores:
        residuals = map(self.compute_residuals, range(max_rank + 1))
        return score_residuals(residuals, self.is_skewed, len(self.folds))


def cross_validate(
    x: np.ndarray,
    y: np.ndarray,
    screening: Screening,
    create_chain: ChainFactory,
    runner: Runner,
    fold_count: int,
    warmup_sweep_count: int,
) -> CrossValidation:
    """Run one short chain for each fold, and predict its held-out rows by the posterior mean."""
    fold_count = min(fold_count, len(x))
    *generators, shuffler = runner.spawn_generators(fold_count + 1)
    fold_indices = shuffler.permutation(len(x)) % fold_count
    warmup_block_count = warmup_sweep_count // _BLOCK_SIZE
    block_count = warmup_block_count + _SAMPLING_BLOCK_COUNT

    def fit_fold(fold: int, report_progress: Callable[[int], None]) -> _FoldPrediction:
        is_training = fold_indices != fold
        centred_x = x - x[is_training].mean(axis=0)
        chain = create_chain(centred_x[is_training], is_training, generators[fold])
        coefficients = np.zeros((x.shape[1], y.shape[1]))
        intercept, sigma = np.zeros((2, y.shape[1]))
        for block in range(block_count):
            draws = chain.sample_draws(_BLOCK_SIZE, 1)
            if block >= warmup_block_count:
                coefficients += np.hstack(list(draws.left)) @ np.concatenate(draws.right)
                intercept += draws.intercept.sum(axis=0)
                sigma += draws.sigma.sum(axis=0)
            report_progress(1)
        draw_count = _SAMPLING_BLOCK_COUNT * _BLOCK_SIZE
        # Factors are ordered by their size relative to the noise, as the log score weights them.
        fitted = centred_x @ coefficients / sigma
        axes = np.linalg.svd(np.linalg.qr(fitted[is_training], mode="r")).Vh
        return _FoldPrediction(
            is_held_out=~is_training,
            intercept=intercept / draw_count,
            scores=fitted[~is_training] @ axes.T,
            loadings=axes * sigma / draw_count,
        )

    folds = runner.run_tasks(fit_fold, fold_count, "Cross-validating", block_count)
    return CrossValidation(
        folds, np.where(screening.is_gross_outlier, np.nan, y), screening.is_skewed
    )


def score_residuals(
    residuals_by_rank: Iterator[np.ndarray], is_skewed: np.ndarray, fold_count: int
) -> RankScores:
    """Score each rank's residuals by a Student-t density, so that outliers cannot set the rank.

    Skewed outcomes get a Gaussian density, whose expected score is highest at their mean.
    """
    nu = np.where(is_skewed, _GAUSSIAN_NU, _ROBUST_NU)
    row_scores = []
    for residuals in residuals_by_rank:
        is_observed, squares = ~np.isnan(residuals), np.nan_to_num(residuals) ** 2
        variance = np.ones(len(nu))
        for _ in range(40):  # the EM iteration for each outcome's scale
            weighted = (nu + 1) * squares / (nu + squares / variance)
            variance = weighted.sum(axis=0) / is_observed.sum(axis=0) + 1e-8
        cells = is_observed * np.log(variance) + (nu + 1) * np.log1p(squares / variance / nu)
        row_scores.append(-cells.sum(axis=1) / 2)
    differences = np.array(row_scores) - row_scores[np.sum(row_scores, axis=1).argmax()]
    errors = differences.std(axis=1, ddof=1) * np.sqrt(differences.shape[1])
    return RankScores(differences.sum(axis=1).tolist(), errors.tolist(), fold_count)
