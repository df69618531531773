"""The exact posterior of examples/gamma_rate, for each backend that takes Python."""


def fit(rng, data, draws):
    return {"intensity": rng.gamma(3 + data["y"].sum(), 1 / (0.5 + data["N"]), (2, draws))}
