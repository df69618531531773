"""Eight schools in simuk. Arguments: pymc or numpyro, simulations, and equal or defaults."""

import sys

import numpy as np
import simuk

SIGMA = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def with_pymc():
    import pymc as pm

    with pm.Model() as model:
        theta = pm.Normal("mu", 0, 5) + pm.HalfNormal("tau", 5) * pm.Normal("z", shape=8)
        pm.Normal("y", theta, SIGMA, observed=np.zeros(8))
    return model, {"chains": 2, "cores": 2, "tune": 1000, "draws": 1000}, {}


def with_numpyro():
    import numpyro
    import numpyro.distributions as dist

    def model(sigma, y=None):
        mu, tau = numpyro.sample("mu", dist.Normal(0, 5)), numpyro.sample("tau", dist.HalfNormal(5))
        z = numpyro.sample("z", dist.Normal(np.zeros(8)))
        numpyro.sample("y", dist.Normal(mu + tau * z, sigma), obs=y)

    numpyro.set_host_device_count(2)
    equal = {"num_chains": 2, "num_warmup": 1000, "num_samples": 1000}
    return numpyro.infer.NUTS(model), equal, {"data_dir": {"sigma": SIGMA, "y": np.zeros(8)}}


if __name__ == "__main__":
    library, simulations, settings = sys.argv[1:]
    model, equal, keys = {"pymc": with_pymc, "numpyro": with_numpyro}[library]()
    keys["sample_kwargs"] = equal if settings == "equal" else None
    simuk.SBC(model, num_simulations=int(simulations), **keys).run_simulations()
