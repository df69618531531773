"""The scikit-learn interface that all regression estimators share.

A subclass supplies:

- `__init__`, which stores its parameters as JSON values. They include `rank`, `max_sweeps`,
  `random_state`, `n_jobs` and `verbose`.
- `model_name`, its key in `registry.MODELS`.
- `_check_parameters`, `_sample_posterior`, and optionally `_postprocess_model`.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from flatrank.core.errors import InputError
from flatrank.regression import DataWarning, storage
from flatrank.regression.chains import Runner
from flatrank.regression.design import Design, check_size, stringify_column_names
from flatrank.regression.findings import describe_extrapolation, list_fit_warnings
from flatrank.regression.fitted import PREDICTION_SUFFIXES, FittedModel
from flatrank.regression.metadata import RankScores
from flatrank.regression.outcomes import (
    check_row_pairing,
    get_row_labels,
    get_source,
    match_outcomes,
    validate_outcomes,
)
from flatrank.regression.posterior import Diagnostics, Posterior
from flatrank.regression.registry import create_estimator
from flatrank.regression.scaling import Scaling
from flatrank.regression.screening import Screening, screen_outcomes
from flatrank.regression.summaries import compute_principal_axes

if TYPE_CHECKING:
    import xarray

TableLike: TypeAlias = pd.DataFrame | ArrayLike
RandomSeed = int | np.random.RandomState | None
_MAX_STANDARDISED_OUTCOME = 1e12  # the squares of larger outliers would overflow


class SamplingResult(NamedTuple):
    posterior: Posterior
    rank: int
    held_out_r_squared: list[float]
    rank_scores: RankScores | None = None


class BayesianRegression(
    ClassNamePrefixFeaturesOutMixin, RegressorMixin, TransformerMixin, BaseEstimator
):
    """The base class of the estimators. All fitted state is in `fitted_model_`."""

    rank: int | str
    max_sweeps: int
    random_state: RandomSeed
    n_jobs: int | None
    verbose: bool

    @property
    def model_name(self) -> str:
        raise NotImplementedError

    def _sample_posterior(
        self, x: np.ndarray, y: np.ndarray, screening: Screening, runner: Runner
    ) -> SamplingResult:
        """Sample given standardised data, with NaN for missing outcomes and no constant column.

        The columns are in a canonical order, so the user's order cannot change the result.
        """
        raise NotImplementedError

    def _check_parameters(self, row_count: int, predictor_count: int, outcome_count: int) -> None:
        """Raise `InputError` for an invalid parameter, or a table above the model's limits."""
        raise NotImplementedError

    def _postprocess_model(self, model: FittedModel, x: np.ndarray, y: np.ndarray) -> FittedModel:
        """Return the final model, given the standardised data in the user's column order."""
        return model

    def fit(self, X: TableLike, y: TableLike) -> Self:
        """Sample the posterior.

        Parameters
        ----------
        X : array or data frame of shape (rows, predictors)
            Text columns of a data frame are categorical predictors.
        y : array, series or data frame of shape (rows,) or (rows, outcomes)
            NaN marks a missing outcome. Rows are paired with those of `X` by position.

        Returns
        -------
        self

        Warns
        -----
        DataWarning
            For a misfit, outliers, an extreme or constant predictor, or rank 0.
        ConvergenceWarning
            If the chains reach `max_sweeps` without converging.
        """
        if hasattr(self, "fitted_model_"):
            del self.fitted_model_  # a failed fit must not leave the previous model in use
        design, raw_x = self._fit_design(X)
        outcome_names, outcomes, y_is_vector = validate_outcomes(y, len(raw_x))
        check_row_pairing(X, y)
        x_scaling = Scaling.from_data(raw_x)
        x = x_scaling.standardise_values(raw_x)
        predictor_order = _order_by_content(x)
        if not len(predictor_order):
            raise InputError(f"{get_source(X, 'X')}: every predictor is constant.")
        self._check_parameters(len(x), len(predictor_order), len(outcome_names))
        candidates = np.column_stack([x[:, predictor_order], design.encode_baselines(raw_x)])
        screening = screen_outcomes(candidates, outcomes)
        y_scaling = Scaling.from_data(screening.clipped_y)
        outcomes = y_scaling.standardise_values(outcomes)
        outcomes = outcomes.clip(-_MAX_STANDARDISED_OUTCOME, _MAX_STANDARDISED_OUTCOME)
        outcome_order = _order_by_content(outcomes)
        seed = check_random_state(self.random_state).randint(2**31)
        result = self._sample_posterior(
            np.ascontiguousarray(x[:, predictor_order]),
            np.ascontiguousarray(outcomes[:, outcome_order]),
            screening.select_outcomes(outcome_order),
            Runner(seed, self.n_jobs, self.verbose, self.max_sweeps),
        )
        model = FittedModel(
            model_name=self.model_name,
            parameters=self.get_params(),
            design=design,
            has_predictor_names=hasattr(self, "feature_names_in_"),
            outcome_names=outcome_names,
            y_is_vector=y_is_vector,
            x_scaling=x_scaling,
            y_scaling=y_scaling,
            posterior=result.posterior.reorder_columns(predictor_order, outcome_order, x.shape[1]),
            rank=result.rank,
            rank_scores=result.rank_scores,
            x_range=np.stack([raw_x.min(axis=0), raw_x.max(axis=0)]),
            held_out_r_squared=np.take(result.held_out_r_squared, outcome_order.argsort()).tolist(),
        )
        model = self._postprocess_model(model, x, outcomes)
        axes = compute_principal_axes(model.posterior, x, model.rank)[0]
        row_labels = get_row_labels(X, len(x)), get_row_labels(y, len(x))
        self.fitted_model_: FittedModel = replace(
            model,
            factor_weights=model.posterior.coefficients @ axes,
            warnings=list_fit_warnings(model, raw_x, outcomes, screening.is_skewed, row_labels),
        )
        self._warn_about_model(self.fitted_model_.warnings, stacklevel=3)
        return self

    def predict(self, X: TableLike) -> np.ndarray:
        """Return the expected outcomes: (rows, outcomes), or (rows,) if `y` was one-dimensional.

        The columns of a data frame `X` are matched by name, and other columns are ignored.
        """
        x = self._prepare_prediction(X)
        return self._match_y_shape(self.fitted_model_.predict_mean(x))

    def predict_interval(self, X: TableLike, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper bounds for new observations, each shaped as by `predict`.

        `level` is the probability of the central interval, between 0 and 1.
        """
        x = self._prepare_prediction(X)
        lower, upper = self.fitted_model_.predict_interval(x, level)
        return self._match_y_shape(lower), self._match_y_shape(upper)

    def predict_frame(self, X: TableLike, level: float = 0.9) -> pd.DataFrame:
        """Return the columns `y`, `y_lower` and `y_upper` for each outcome `y`, indexed as `X`."""
        x = self._prepare_prediction(X)
        model = self.fitted_model_
        values = np.stack([model.predict_mean(x), *model.predict_interval(x, level)], axis=-1)
        return pd.DataFrame(
            values.reshape(len(values), -1),
            index=X.index if isinstance(X, pd.DataFrame) else None,
            columns=[name + end for name in model.outcome_names for end in PREDICTION_SUFFIXES],
        )

    def transform(self, X: TableLike) -> np.ndarray:
        """Return the factor scores, of shape (rows, rank_).

        A score is the standardised predictors times a factor's weights, as listed in factors.csv.
        """
        x = self._prepare_prediction(X)
        if self.fitted_model_.factor_weights is None:
            raise InputError("This stored fit has no factor weights. Fit again to use transform.")
        return x @ self.fitted_model_.factor_weights

    def score(self, X: TableLike, y: TableLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R² on the observed cells of `y`, averaged over the outcomes.

        The columns of a data frame `y` are matched by name.
        """
        x = self._prepare_prediction(X)
        check_row_pairing(X, y)
        predicted = self.fitted_model_.predict_mean(x)
        observed = match_outcomes(y, self.fitted_model_.outcome_names, len(x)).to_numpy()
        weights = np.ones(len(observed)) if sample_weight is None else np.asarray(sample_weight)
        scores = [
            r2_score(observed[rows, index], predicted[rows, index], sample_weight=weights[rows])
            for index, rows in enumerate(~np.isnan(observed.T))
            if rows.any()
        ]
        return float(np.mean(scores))

    def coefficients(self, level: float = 0.9) -> pd.DataFrame:
        """Return a row for each predictor and outcome, in the units of the data.

        The columns are `estimate`, `sd`, `lower` and `upper` (the central interval with
        probability `level`), and `standardised` (the estimate on the standardised scale).
        """
        check_is_fitted(self)
        self._warn_about_model([], stacklevel=3)
        return self.fitted_model_.tabulate_coefficients(level)

    def to_arviz(self) -> "xarray.DataTree":
        """Return the stored draws, in the units of the data, as a tree that ArviZ reads."""
        from flatrank.regression.arviz_tree import build_posterior_tree

        check_is_fitted(self)
        return build_posterior_tree(self.fitted_model_)

    def save(
        self, directory: Path | str, X: TableLike | None = None, y: TableLike | None = None
    ) -> None:
        """Store the fit in `directory`. Given the training `X` and `y`, also write the report."""
        check_is_fitted(self)
        with storage.stage_replacement(Path(directory)) as staging_directory:
            storage.write_model(self.fitted_model_, staging_directory)
            if X is not None:
                from flatrank.regression.report.build import write_report

                model = self.fitted_model_
                x = model.x_scaling.standardise_values(self._encode_predictors(X))
                check_row_pairing(X, y)
                outcomes = match_outcomes(y, model.outcome_names, len(x))
                write_report(model, x, outcomes, staging_directory)

    @staticmethod
    def load(directory: Path | str) -> "BayesianRegression":
        """Open the fit stored in `directory`, and return an estimator of its model's class."""
        model = storage.read_model(Path(directory))
        estimator = create_estimator(model.model_name).set_params(**model.parameters)
        estimator.fitted_model_ = model
        estimator.n_features_in_ = len(model.design.names)
        if model.has_predictor_names:
            estimator.feature_names_in_ = np.array(model.design.names, dtype=object)
        estimator._warn_about_model(model.warnings, stacklevel=3)
        return estimator

    @property
    def coef_(self) -> np.ndarray:
        """The posterior mean: (outcomes, terms), or (terms,) if `y` was one-dimensional."""
        model = self.fitted_model_
        return self._match_y_shape(model.posterior.coefficients * model.unit_factors).T

    @property
    def intercept_(self) -> np.ndarray:
        return self._match_y_shape(self.fitted_model_.intercept[None])[0]

    @property
    def rank_(self) -> int:
        return self.fitted_model_.rank

    @property
    def held_out_r_squared_(self) -> pd.Series:
        """Each outcome's cross-validated R²; NaN in a stored fit that predates it."""
        model = self.fitted_model_
        return pd.Series(model.held_out_r_squared, model.outcome_names, dtype=float)

    @property
    def _n_features_out(self) -> int:
        return self.rank_

    @property
    def diagnostics_(self) -> Diagnostics:
        return self.fitted_model_.posterior.diagnostics

    @property
    def converged_(self) -> bool:
        return self.diagnostics_.converged

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fitted_model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _check_rank(self, full_rank: int) -> None:
        rank = self.rank
        if rank != "auto" and not (isinstance(rank, Integral) and 1 <= int(rank) <= full_rank):
            raise InputError(
                f"rank must be 'auto' or from 1 to {full_rank}, the smaller of the numbers of "
                f"predictors and outcomes, not {rank!r}."
            )

    def _match_y_shape(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0] if self.fitted_model_.y_is_vector else values

    def _fit_design(self, X: Any) -> tuple[Design, np.ndarray]:
        """Return the design of `X` and its matrix, and set scikit-learn's feature attributes."""
        if isinstance(X, pd.DataFrame):
            design = Design.from_data(stringify_column_names(X))
            self.feature_names_in_ = np.array(design.names, dtype=object)
            self.n_features_in_ = X.shape[1]
            return design, design.encode_frame(X)
        x = validate_data(self, X, dtype=float)
        check_size(len(x), x.shape[1], "X")
        default_names = [f"x{column}" for column in range(x.shape[1])]
        return Design(list(getattr(self, "feature_names_in_", default_names)), {}), x

    def _warn_about_model(self, messages: Sequence[str], stacklevel: int) -> None:
        """Emit each of `messages`, and a `ConvergenceWarning` if the fit has not converged."""
        if not self.converged_:
            warnings.warn(self.diagnostics_.format_summary(), ConvergenceWarning, stacklevel)
        for message in messages:
            warnings.warn(message, DataWarning, stacklevel)

    def _prepare_prediction(self, X: Any) -> np.ndarray:
        """Return the standardised design matrix. Warn of extrapolation or non-convergence."""
        raw_x = self._encode_predictors(X)
        messages = describe_extrapolation(self.fitted_model_, raw_x, get_row_labels(X, len(raw_x)))
        self._warn_about_model(messages, stacklevel=4)
        return self.fitted_model_.x_scaling.standardise_values(raw_x)

    def _encode_predictors(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        model = self.fitted_model_
        if isinstance(X, pd.DataFrame) and model.has_predictor_names:
            x = model.design.encode_frame(X)
        elif model.design.levels:
            cells = validate_data(self, X, reset=False, dtype=object, ensure_all_finite=False)
            x = model.design.encode_frame(pd.DataFrame(cells, columns=model.design.names))
        else:
            x = validate_data(self, X, reset=False, dtype=float)
        return x


def _order_by_content(values: np.ndarray) -> np.ndarray:
    """Return the non-constant columns' indices, in an order that depends on their values only."""
    filled = np.nan_to_num(values)
    varying = np.flatnonzero(filled.any(axis=0))
    probe = np.sin(np.arange(1, len(values) + 1) ** 1.5)
    return varying[np.argsort(probe @ filled[:, varying], kind="stable")]
