def draw(rng, data):
    mu, tau = rng.normal(0, 5), abs(rng.normal(0, 5))
    z = rng.normal(size=data["J"])
    theta = mu + tau * z
    return {"mu": mu, "tau": tau, "z": z, "theta": theta}, {"y": rng.normal(theta, data["sigma"])}
