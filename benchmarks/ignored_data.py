"""Counts the seeds in which a default study names one ignored group or one ignored column."""

import numpy as np
from false_alarms import NormalModel, run_study

from flatrank.core.config import Study
from flatrank.reporting.diagnosis import describe_finding

SEED_COUNT = 10


class IgnoredGroupModel(NormalModel):
    """100 group means, 1,000 observations in random groups, and a sampler that skips one group."""

    def __init__(self, rng):
        super().__init__(100)
        self.ignored_index = rng.integers(self.size)

    def simulate(self, rng, index):
        x, groups = self.draw_noise(rng, ()), rng.integers(self.size, size=1000)
        return {"x": x}, {"y": rng.normal(x[groups]), "group": groups + 1}

    def draw_posterior(self, rng, data, shape):
        groups = data["group"] - 1
        weights = groups != self.ignored_index
        totals, counts = (np.bincount(groups, w, self.size) for w in (data["y"] * weights, weights))
        return {"x": totals / (1 + counts) + self.draw_noise(rng, shape) / np.sqrt(1 + counts)}


class IgnoredColumnModel(NormalModel):
    """A regression on 50 simulated columns of 200 rows, and a sampler that skips one column."""

    def __init__(self, rng):
        super().__init__(50)
        self.ignored_index = rng.integers(self.size)

    def simulate(self, rng, index):
        x, design = self.draw_noise(rng, ()), self.draw_noise(rng, (200,))
        return {"x": x}, {"design": design, "y": rng.normal(design @ x)}

    def draw_posterior(self, rng, data, shape):
        design = data["design"] * (np.arange(self.size) != self.ignored_index)
        covariance = np.linalg.inv(np.eye(self.size) + design.T @ design)
        noise = self.draw_noise(rng, shape) @ np.linalg.cholesky(covariance).T
        return {"x": covariance @ design.T @ data["y"] + noise}


def main() -> None:
    for model_type in IgnoredGroupModel, IgnoredColumnModel:
        first_count = 0
        for seed in range(1, SEED_COUNT + 1):
            model = model_type(np.random.default_rng(seed))
            study = Study("", "", backend="python", protocol=model.protocol, seed=seed)
            assessment, name = run_study(study, model), f"x[{model.ignored_index + 1}]"
            flagged = [finding for finding in assessment.findings if finding.name == name]
            first_count += assessment.flagged_names[:1] == [name]
            diagnosis = describe_finding(assessment, flagged[0]) if flagged else "not flagged"
            print(f"seed {seed}, {len(assessment.flagged_names)} flagged. {name}: {diagnosis}")
        print(f"{model_type.__name__}: named first in {first_count} of {SEED_COUNT}")


if __name__ == "__main__":
    main()
