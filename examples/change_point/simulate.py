import numpy as np


def draw(rng, data):
    early, late = rng.gamma(2, 2, size=2)
    change = rng.integers(1, data["T"] + 1)
    times = np.arange(1, data["T"] + 1)
    y = rng.poisson(np.where(times <= change, early, late))
    return {"early": early, "late": late, "change": change}, {"y": y}
