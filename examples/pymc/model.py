"""Eight schools, non-centred."""

import pymc as pm


def build_model(data):
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 5)
        tau = pm.HalfNormal("tau", 5)
        z = pm.Normal("z", 0, 1, shape=len(data["sigma"]))
        theta = pm.Deterministic("theta", mu + tau * z)
        pm.Normal("y", theta, data["sigma"], observed=data["y"])
    return model
