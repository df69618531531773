import numpy as np


def draw(rng, data):
    mu, p = rng.normal(), rng.dirichlet([1, 1, 1])
    simulated = {"y": rng.normal(mu, 1, (data["N"], 3)), "counts": rng.multinomial(10, p)}
    if data.get("overflows") and mu > 1.5:
        simulated["counts"] = np.array([2**31, 0, 0])
    p = p.astype(data.get("dtype", "float64")) * data.get("factor", 1)
    return {"mu": mu, "p": p}, simulated | data.get("replacements", {})
