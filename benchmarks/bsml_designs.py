"""The simulated tables that the benchmarks of the sparse regression share."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class BsmlDesign:
    """The defaults are the design of Chakraborty, Bhattacharya and Mallick (2020)."""

    p: int
    q: int
    correlation: float = 0.0  # between all predictors
    n: int = 100
    rank: int = 3
    active: int = 10  # the first rows of C; the others are zero
    serial: float = 0.0  # correlation between neighbouring predictors
    noise: float = 1.0
    noise_correlation: float = 0.0  # between all outcomes
    shifted: bool = False  # intercepts, and predictors off centre

    def draw(self, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """X, Y and C."""
        rng = np.random.default_rng([seed, self.p, self.q])
        independent = rng.normal(size=(self.n, self.p))
        for j in range(1, self.p if self.serial else 0):
            independent[:, j] = (
                self.serial * independent[:, j - 1]
                + np.sqrt(1 - self.serial**2) * independent[:, j]
            )
        shared = rng.normal(size=(self.n, 1))
        x = np.sqrt(self.correlation) * shared + np.sqrt(1 - self.correlation) * independent
        c = np.zeros((self.p, self.q))
        weights = rng.normal(size=(self.active, self.rank))
        c[: self.active] = weights @ rng.normal(size=(self.rank, self.q))
        sigma = self.noise * np.sqrt(rng.uniform(0.5, 1.75, self.q))
        y = x @ c + sigma * rng.normal(size=(self.n, self.q))
        if self.noise_correlation:
            shared_noise = np.sqrt(self.noise_correlation) * sigma * rng.normal(size=(self.n, 1))
            y = x @ c + np.sqrt(1 - self.noise_correlation) * (y - x @ c) + shared_noise
        if self.shifted:
            x, y = x + rng.normal(0, 5, self.p), y + rng.normal(0, 20, self.q)
        return x, y, c


PAPER = {
    f"p {p}, q {q}, correlation {correlation}": BsmlDesign(p, q, correlation)
    for p, q in [(500, 10), (200, 30), (1000, 12)]
    for correlation in (0, 0.5)
}
NO_SIGNAL = {
    f"n {n}, p {p}, q {q}, noise correlation {correlation}": BsmlDesign(
        p, q, n=n, rank=0, active=0, noise_correlation=correlation
    )
    for n, p, q, correlations in [(40, 60, 6, (0, 0.3, 0.5, 0.8)), (50, 200, 20, (0.5,))]
    for correlation in correlations
}
OTHERS = {
    "neighbours at 0.9": BsmlDesign(300, 8, serial=0.9, shifted=True),
    "all at 0.8, rank 2": BsmlDesign(300, 6, 0.8, n=60, rank=2, active=6, shifted=True),
    "rank 5, 25 rows": BsmlDesign(300, 10, 0.3, rank=5, active=25, shifted=True),
    "rank 1, loud noise": BsmlDesign(300, 6, n=50, rank=1, active=5, noise=3, shifted=True),
    "shared noise": BsmlDesign(200, 8, n=60, rank=2, active=6, noise_correlation=0.7),
    "no signal": BsmlDesign(300, 6, n=50, rank=0, active=0, shifted=True),
}
