import numpy as np


def draw(rng, data):
    # Components that may coincide or be empty give a posterior with modes that NUTS seldom leaves.
    centre, gap, weight = rng.normal(0, 2), rng.gamma(8, 1 / 2), rng.beta(4, 4)
    mu = np.array([centre - gap / 2, centre + gap / 2])
    from_first = rng.random(data["N"]) < weight
    return {"mu": mu, "weight": weight}, {"y": rng.normal(np.where(from_first, *mu))}
