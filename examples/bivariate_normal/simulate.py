def draw(rng, data):
    mu = rng.multivariate_normal([0, 0], data["Sigma"])
    return {"mu": mu}, {"y": rng.multivariate_normal(mu, data["Sigma"], data["N"])}
