"""Eight schools in bebi103. Arguments: the Stan program, simulations, and equal or defaults."""

import sys

import bebi103
import numpy as np

SIGMA = [15, 10, 16, 11, 9, 11, 10, 18]


def prior_predictive(seed=None):
    rng = np.random.default_rng(seed)
    mu, tau, z = rng.normal(0, 5), abs(rng.normal(0, 5)), rng.normal(size=8)
    theta = mu + tau * z
    return {"mu": mu, "tau": tau, "z": z, "theta": theta, "y": rng.normal(theta, SIGMA)}


if __name__ == "__main__":
    program, simulations, settings = sys.argv[1:]
    equal = {"chains": 2, "iter_warmup": 1000, "iter_sampling": 1000}
    ranks = bebi103.hmc.inferential_calibration_cmdstanpy(
        prior_predictive_fun=prior_predictive,
        posterior_stan_file=program,
        measured_data={"y": float},
        additional_posterior_model_data={"J": 8, "sigma": SIGMA},
        var_names=["mu", "tau", "z", "theta"],
        sample_kwargs=equal if settings == "equal" else None,
        cores=2,
        N=int(simulations),
        overwrite=True,
    )
    assert ranks["rank_statistic"].is_not_null().sum() == 18 * int(simulations)
