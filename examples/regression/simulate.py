def draw(rng, data):
    alpha, beta, sigma = rng.normal(), rng.normal(size=data["K"]), rng.lognormal(0, 0.5)
    x = rng.normal(size=(data["N"], data["K"]))
    y = rng.normal(alpha + x @ beta, sigma)
    return {"alpha": alpha, "beta": beta, "sigma": sigma}, {"x": x, "y": y}
