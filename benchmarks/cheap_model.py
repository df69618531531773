"""K normal means with an exact sampler, so that a study's time is flatrank's overhead."""


def draw(rng, data):
    mu = rng.normal(size=data["K"])
    return {"mu": mu}, {"y": rng.normal(mu)}


def fit(rng, data, draws):
    return {"mu": rng.normal(data["y"] / 2, 0.5**0.5, (1, draws, data["K"]))}
