import numpy as np


def draw(rng, data):
    shares = np.sort(rng.dirichlet(np.full(data["K"], 2)))
    return {"shares": shares}, {"counts": rng.multinomial(10, shares)}
