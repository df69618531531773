def draw(rng, data):
    intensity = rng.gamma(shape=3, scale=2)
    return {"intensity": intensity}, {"y": rng.poisson(intensity, data["N"])}
