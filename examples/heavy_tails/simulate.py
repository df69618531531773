def draw(rng, data):
    mu, sigma = rng.normal(), rng.lognormal(0, 0.5)
    return {"mu": mu, "sigma": sigma}, {"y": mu + sigma * rng.standard_t(5, data["N"])}
