"""NumPyro models. `define_gamma_poisson` is the model of examples/gamma_rate."""

import numpyro
import numpyro.distributions as dist


def define_gamma_poisson(N, y=None):
    intensity = numpyro.sample("intensity", dist.Gamma(3, 0.5))
    with numpyro.plate("rows", N):
        numpyro.sample("counts", dist.Poisson(intensity), obs=y)


def define_scale_for_rate(y):
    numpyro.sample("counts", dist.Poisson(numpyro.sample("intensity", dist.Gamma(3, 2))), obs=y)


def define_normal(y=None):
    """With no plate, only `y` gives the site its shape."""
    mu = numpyro.sample("mu", dist.Normal(1, 2))
    numpyro.deterministic("double_mu", 2 * mu)
    numpyro.sample("observed", dist.Normal(mu, 3), obs=y)


def define_flat_prior(y):
    mu = numpyro.sample("mu", dist.ImproperUniform(dist.constraints.real, (), ()))
    numpyro.sample("y", dist.Normal(mu), obs=y)


def define_penalty(y):
    define_normal(y)
    numpyro.factor("penalty", -1.0)


def define_discrete(y):
    numpyro.sample("y", dist.Normal(numpyro.sample("label", dist.Bernoulli(0.5))), obs=y)


def define_prior_from_outcome(y):
    mu = numpyro.sample("mu", dist.Normal(0 if y is None else y.mean()))
    numpyro.sample("y", dist.Normal(mu), obs=y)


def define_wide_prior(y):
    scale = numpyro.sample("scale", dist.LogNormal(0, 100))
    numpyro.sample("y", dist.Normal(0, scale), obs=y)
