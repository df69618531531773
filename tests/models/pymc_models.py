"""PyMC models. `define_gamma_poisson` is the model of examples/gamma_rate."""

import pymc as pm


def define_gamma_poisson(data, rate=0.5):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("intensity", 3, rate), observed=data["y"])
    return model


def define_scale_for_rate(data):
    return define_gamma_poisson(data, rate=2)


def define_normal(data):
    with pm.Model() as model:
        mu = pm.Normal("mu", 1, 2)
        pm.Deterministic("double_mu", 2 * mu)
        pm.Normal("y", mu, 3, observed=data["y"])
    return model


def define_flat_prior(data):
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), observed=data["y"])
    return model


def define_penalty(data):
    with define_normal(data) as model:
        pm.Potential("penalty", -(model["mu"] ** 2))
    return model


def define_discrete(data):
    with pm.Model() as model:
        pm.Normal("y", pm.Bernoulli("label", 0.5), observed=data["y"])
    return model


def define_prior_from_outcome(data):
    """The outcome reaches the graph as a constant, as `pm.Data`, and through a closure."""
    y = data["y"]
    with pm.Model() as model:
        mu = pm.Normal("mu", y.mean(), pm.Data("scale", y.std()))
        pm.CustomDist("y", mu, logp=lambda value, mu: -((value - mu) ** 2) * y.var(), observed=y)
    return model


def define_centred_prior(data):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", data["y"].mean(), 2), 3, observed=data["y"])
    return model


def define_ordered(data):
    with pm.Model() as model:
        transform = pm.distributions.transforms.ordered
        mu = pm.Normal("mu", shape=2, transform=transform, initval=[-1, 1])
        pm.Normal("y", mu.sum(), observed=data["y"])
    return model


def define_wide_prior(data):
    with pm.Model() as model:
        pm.Normal("y", 0, pm.LogNormal("scale", 0, 100), observed=data["y"])
    return model
