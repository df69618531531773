"""The immutable result of a fit, which prediction, storage and the report all take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from flatrank.regression.design import Design
from flatrank.regression.metadata import InputMetadata, RankScores, Selection
from flatrank.regression.posterior import Posterior
from flatrank.regression.scaling import Scaling

PREDICTION_SUFFIXES = ("", "_lower", "_upper")


@dataclass(frozen=True)
class FittedModel:
    """A posterior on the standardised scale, with the names and units of the user's table.

    Methods take `x`, a standardised design matrix of shape (rows, terms), and return the user's
    units. A term is a numeric predictor or one indicator of a categorical predictor.
    """

    model_name: str  # a key of `registry.MODELS`
    parameters: Mapping[str, Any]  # the estimator's
    design: Design
    has_predictor_names: bool
    outcome_names: list[str]
    y_is_vector: bool
    x_scaling: Scaling
    y_scaling: Scaling
    posterior: Posterior
    rank: int
    rank_scores: RankScores | None = None
    selection: Selection | None = None
    input_metadata: InputMetadata | None = None
    # Fits stored by flatrank 0.1.0 lack the following.
    x_range: np.ndarray | None = None  # (2, p): each term's minimum and maximum, unscaled
    factor_weights: np.ndarray | None = None  # (p, rank)
    held_out_r_squared: Sequence[float] | None = None  # (q,)
    warnings: Sequence[str] = ()

    @property
    def has_diagonal_noise(self) -> bool:
        return self.parameters.get("noise") == "diagonal"

    @property
    def unit_factors(self) -> np.ndarray:
        """The factors that convert standardised coefficients to the user's units: (p, q)."""
        return self.y_scaling.scale / self.x_scaling.scale[:, None]

    @property
    def intercept(self) -> np.ndarray:
        """The expected outcomes where every predictor is zero: (q,)."""
        return self.predict_mean(self._origin)[0]

    @property
    def intercept_draws(self) -> np.ndarray:
        """The draws of `intercept`: (draws, q)."""
        return self.y_scaling.restore_units(self.posterior.draws.compute_means(self._origin)[:, 0])

    def predict_mean(self, x: np.ndarray) -> np.ndarray:
        """Return the expected outcomes, of shape (rows, q)."""
        return self.y_scaling.restore_units(self.posterior.predict_mean(x))

    def predict_interval(self, x: np.ndarray, level: float) -> np.ndarray:
        """Return the central interval for new observations, of shape (2, rows, q)."""
        return self.y_scaling.restore_units(self.posterior.predict_interval(x, level))

    def tabulate_coefficients(self, level: float = 0.9) -> pd.DataFrame:
        """Return a row for each term and outcome, with a central interval."""
        lower, upper = self.posterior.compute_coefficient_interval(level)
        columns = {
            "estimate": self.posterior.coefficients * self.unit_factors,
            "sd": self.posterior.coefficient_sd * self.unit_factors,
            "lower": lower * self.unit_factors,
            "upper": upper * self.unit_factors,
            "standardised": self.posterior.coefficients,
        }
        index = pd.MultiIndex.from_product(
            [self.design.terms, self.outcome_names], names=["predictor", "outcome"]
        )
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)

    @property
    def _origin(self) -> np.ndarray:
        return self.x_scaling.standardise_values(np.zeros((1, len(self.x_scaling.scale))))
