"""Values that a fitted model stores beside its posterior."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MIN_SCORE_GAIN = 1.0  # a redundant factor often gains this much log score by chance
RANK_CONFIDENCE = 0.95


@dataclass(frozen=True)
class RankScores:
    """For each rank from 0: its held-out log score minus the best, with the standard error."""

    difference: list[float]
    standard_error: list[float]
    fold_count: int

    @property
    def is_adequate(self) -> np.ndarray:
        """For each rank, whether its score is indistinguishable from the best."""
        return -np.array(self.difference) <= np.maximum(self.standard_error, MIN_SCORE_GAIN)

    @property
    def rank(self) -> int:
        """The smallest adequate rank. Rank 0 predicts without the predictors."""
        return int(self.is_adequate.argmax())

    @property
    def factor_count(self) -> int:
        """The number of factors to fit: at least `rank + 1`, and enough for a near-best score.

        Real tables are rarely exactly of low rank. The prior shrinks a redundant factor, whereas
        omitting a weak one increases the error and makes the intervals too narrow.
        """
        near_best_rank = int(np.argmax(np.array(self.difference) >= -MIN_SCORE_GAIN))
        return min(max(self.rank + 1, near_best_rank), len(self.difference) - 1)


@dataclass(frozen=True)
class SingularValues:
    """The singular values of the fitted values, and the threshold for counting a factor."""

    values: list[float]
    threshold: float

    @property
    def rank(self) -> int:
        return sum(value > self.threshold for value in self.values)


@dataclass(frozen=True)
class Selection:
    """The terms that BSML selected, in decreasing order of size."""

    indices: list[int]
    retained_fractions: list[float]
    sizes: list[float]  # the norm of each term's coefficients, in units of the noise sd
    exceeds_row_count: bool  # whether at least as many terms as rows are selected
    singular_values: SingularValues
    projection: list[list[float]]  # (q, q): truncates the coefficients to the estimated rank


@dataclass(frozen=True)
class InputMetadata:
    """How `flatrank fit` read the table. `flatrank predict` reads new tables in the same way."""

    id_column: str | None = None
    missing_values: Sequence[str] = ()
    notes: Sequence[str] = ()
