"""The isotonic regression of binary outcomes on their forecast probabilities."""

import math

import numpy as np
import scipy  # loads the slow `optimize` on first use

_MAX_OUTCOME_COUNT = 10_000  # bounds the cost of resampling
_EXCEEDANCE_COUNT, _MAX_RESAMPLE_COUNT = 10, 50_000
_BAND_RESAMPLE_COUNT = 400


class ReliabilityCurve:
    """`frequencies` has the fitted frequency of an outcome for each of `probabilities`."""

    def __init__(self, probabilities: np.ndarray, outcomes: np.ndarray) -> None:
        self.probabilities, groups, self._sizes = np.unique(
            probabilities[:_MAX_OUTCOME_COUNT], return_inverse=True, return_counts=True
        )
        self._counts = np.bincount(groups, outcomes[:_MAX_OUTCOME_COUNT])
        self.frequencies = self._fit_frequencies(self._counts)
        # The Brier score of the probabilities, less that of the isotonic fit.
        self.miscalibration = self._compute_miscalibration(self._counts)

    def compute_p_value(self, tolerance: float, level: float, rng: np.random.Generator) -> float:
        """Test `miscalibration` by redrawing the outcomes, with Besag and Clifford's (1991) stop.

        A root mean square error of `tolerance` in the probabilities is allowed. Return 1 if
        resampling cannot reach `level`.
        """
        observed = max(math.sqrt(self.miscalibration) - tolerance, 0) ** 2 * (1 - 1e-9)
        resample_count, exceedance_count = math.ceil(_EXCEEDANCE_COUNT / level), 0
        if resample_count > _MAX_RESAMPLE_COUNT:
            return 1.0
        for number in range(1, resample_count + 1):
            exceedance_count += self._compute_miscalibration(self._redraw_counts(rng)) >= observed
            if exceedance_count == _EXCEEDANCE_COUNT:
                return exceedance_count / number
        return (exceedance_count + 1) / (resample_count + 1)

    def compute_band(self, level: float, rng: np.random.Generator) -> np.ndarray:
        """Return the pointwise limits of `frequencies` if the probabilities are calibrated."""
        fits = [
            self._fit_frequencies(self._redraw_counts(rng)) for _ in range(_BAND_RESAMPLE_COUNT)
        ]
        return np.quantile(fits, [level / 2, 1 - level / 2], axis=0)

    def _redraw_counts(self, rng: np.random.Generator) -> np.ndarray:
        return rng.binomial(self._sizes, self.probabilities)

    def _fit_frequencies(self, counts: np.ndarray) -> np.ndarray:
        return scipy.optimize.isotonic_regression(counts / self._sizes, weights=self._sizes).x

    def _compute_miscalibration(self, counts: np.ndarray) -> float:
        observed = counts / self._sizes
        excess = (self.probabilities - observed) ** 2 - (
            self._fit_frequencies(counts) - observed
        ) ** 2
        return max(float(self._sizes @ excess / self._sizes.sum()), 0)
