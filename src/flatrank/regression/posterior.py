"""A posterior on the standardised scale. Draws are stored as factors, not as p x q matrices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy import special

MIN_ESS = 400
MAX_RHAT = 1.01
_PREDICTIVE_DRAW_COUNT = 2000
_VALUES_PER_BLOCK = 1 << 21


@dataclass(frozen=True)
class Draws:
    """Draws of Y = intercept + X left right + sigma e, along the first axis of each array."""

    left: np.ndarray  # (draws, p, k)
    right: np.ndarray  # (draws, k, q)
    intercept: np.ndarray  # (draws, q)
    sigma: np.ndarray  # (draws, q)
    nu: np.ndarray  # (draws,): degrees of freedom of e; inf for Gaussian noise

    def __len__(self) -> int:
        return len(self.nu)

    def get_arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def select_draws(self, index: np.ndarray | slice) -> "Draws":
        return Draws(*(array[index] for array in self.get_arrays().values()))

    def thin_draws(self, draw_count: int) -> "Draws":
        """Return at most `draw_count` evenly spaced draws."""
        return self.select_draws(slice(None, None, -(-len(self) // draw_count)))

    @staticmethod
    def concatenate_draws(parts: Sequence["Draws"]) -> "Draws":
        return Draws(
            *map(np.concatenate, zip(*(p.get_arrays().values() for p in parts), strict=True))
        )

    def compute_means(self, x: np.ndarray) -> np.ndarray:
        """Return each draw's expected outcomes, of shape (draws, rows, q)."""
        return x.astype(self.left.dtype) @ self.left @ self.right + self.intercept[:, None]

    def compute_noise_quantiles(self, uniforms: np.ndarray) -> np.ndarray:
        """Return the noise quantiles at `uniforms`, which broadcasts to (draws, q)."""
        return self.sigma * special.stdtrit(self.nu[:, None], uniforms)


@dataclass(frozen=True)
class Diagnostics:
    """The worst values over the noise parameters, intercepts and monitored coefficients."""

    chains: int
    sweeps: int  # for each chain, with warm-up
    monitored_count: int
    ess_bulk: float
    ess_tail: float
    rhat: float

    @property
    def converged(self) -> bool:
        return self.ess_bulk >= MIN_ESS and self.ess_tail >= MIN_ESS and self.rhat <= MAX_RHAT

    def format_summary(self) -> str:
        summary = (
            f"After {self.sweeps:,} sweeps of each of {self.chains} chains, the worst of "
            f"{self.monitored_count:,} quantities has R-hat {self.rhat:.3f} (limit {MAX_RHAT}) "
            f"and an effective sample size of {min(self.ess_bulk, self.ess_tail):,.0f} "
            f"(minimum {MIN_ESS})."
        )
        if self.converged:
            return f"The fit has converged. {summary}"
        return (
            f"The fit has not converged, so do not rely on its intervals. {summary} "
            "Raise max_sweeps (--max-sweeps) to sample for longer."
        )


@dataclass(frozen=True)
class Posterior:
    """Summaries of all draws, and as many of the draws as fit in a fixed amount of memory."""

    coefficients: np.ndarray  # (p, q): the estimate that predictions use
    coefficient_sd: np.ndarray  # (p, q)
    intercept: np.ndarray  # (q,)
    draws: Draws  # concatenated chains of equal length
    diagnostics: Diagnostics

    def reorder_columns(self, predictors: np.ndarray, outcomes: np.ndarray, p: int) -> "Posterior":
        """Move column i to `predictors[i]` or `outcomes[i]`. Other terms get zeros."""
        order = np.argsort(outcomes)

        def expand_rows(rows: np.ndarray) -> np.ndarray:
            expanded = np.zeros((*rows.shape[:-2], p, rows.shape[-1]), rows.dtype)
            expanded[..., predictors, :] = rows
            return expanded

        draws = self.draws
        right, intercept, sigma = (
            a[..., order] for a in (draws.right, draws.intercept, draws.sigma)
        )
        return replace(
            self,
            coefficients=expand_rows(self.coefficients[:, order]),
            coefficient_sd=expand_rows(self.coefficient_sd[:, order]),
            intercept=self.intercept[order],
            draws=Draws(expand_rows(draws.left), right, intercept, sigma, draws.nu),
        )

    def predict_mean(self, x: np.ndarray) -> np.ndarray:
        return x @ self.coefficients + self.intercept

    def compute_coefficient_interval(self, level: float) -> np.ndarray:
        """Return each coefficient's central interval, of shape (2, p, q)."""
        left, right = self.draws.left, self.draws.right
        return self._compute_intervals(lambda rows: left[:, rows] @ right, left.shape[1], level)

    def predict_interval(self, x: np.ndarray, level: float) -> np.ndarray:
        """Return central intervals for new outcomes: (2, rows, q). Rows are independent."""
        draw_count = len(self.draws)
        repeat_count = -(-_PREDICTIVE_DRAW_COUNT // draw_count)
        # Evenly spread probabilities leave less Monte Carlo error than random ones.
        grid = (np.random.default_rng(0).permutation(draw_count * repeat_count) + 0.5) / (
            draw_count * repeat_count
        )
        noise = np.stack(
            [
                self.draws.compute_noise_quantiles(part[:, None])
                for part in np.split(grid, repeat_count)
            ]
        )

        def draw_outcomes(rows: slice) -> np.ndarray:
            return np.concatenate(self.draws.compute_means(x[rows]) + noise[:, :, None])

        return self._compute_intervals(draw_outcomes, len(x), level)

    def _compute_intervals(
        self, get_draws: Callable[[slice], np.ndarray], row_count: int, level: float
    ) -> np.ndarray:
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, not {level}.")
        step = max(1, _VALUES_PER_BLOCK // (_PREDICTIVE_DRAW_COUNT * len(self.intercept)))
        bounds = []
        for start in range(0, row_count, step):
            # A vectorised sort is several times faster than the selection that np.quantile runs.
            values = np.ascontiguousarray(np.moveaxis(get_draws(slice(start, start + step)), 0, -1))
            values.sort()
            tail = int(values.shape[-1] * (1 - level) / 2)
            bounds.append(np.stack([values[..., tail], values[..., -1 - tail]]))
        return np.concatenate(bounds, axis=1)
