"""stan/rrr.stan and stan/rrr_direct.stan have one posterior, and the simulator has its prior."""

import runpy
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import stanli
from arviz_stats.base import array_stats
from scipy import stats

# stanli only warns when it cannot evaluate generated quantities.
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ROOT = Path(__file__).resolve().parents[2]
OUTPUTS = ("lambda", "L", "Ahat", "nu", "sigma")
draw_simulation = runpy.run_path(str(ROOT / "config/rrr_simulator.py"))["draw"]
draw_inits = runpy.run_path(str(ROOT / "config/rrr_inits.py"))["draw_inits"]

SIZES = {  # n, p, c, k
    "bundled": (100, 8, 6, 2),
    "rank 1": (30, 4, 3, 1),
    "rank 3": (40, 5, 6, 3),
    "k = c": (30, 5, 3, 3),
    "k = p": (30, 2, 5, 2),
    "n < p": (5, 9, 4, 2),
    "all sizes 1": (1, 1, 1, 1),
    "collinear": (40, 5, 4, 2),
    "c > 8": (12, 2, 17, 1),
}


@cache
def compile_to_mir(program_name):
    return stanli.stan_to_mir((ROOT / "stan" / f"{program_name}.stan").read_text())


def build_model(program_name, data):
    return stanli.Model(mir=compile_to_mir(program_name), data=data)


def sample_posterior(model, **overrides):
    settings = {"chains": 2, "warmup": 200, "samples": 500, "init_radius": 0.5} | overrides
    return model.sample(parallel_chains=1, refresh=0, **settings)


def evaluate_outputs(model, points):
    """Return OUTPUTS at each row of `points`. A step size of 1e-300 leaves a chain at its start."""
    settings = {"warmup": 0, "samples": 1, "adapt_engaged": False, "max_depth": 1}
    fit = sample_posterior(model, chains=len(points), inits=points, step_size=1e-300, **settings)
    return {name: fit[name] for name in OUTPUTS}


def compute_direct_log_density(direct_model, values):
    """Return the log density of rrr_direct.stan without the Jacobian of its constraints."""
    log_density, _ = direct_model.log_prob_grad(direct_model.unconstrain(values))
    positive_values = np.r_[values["lambda"], np.diag(values["L"]), values["nu"], values["sigma"]]
    return log_density - np.log(positive_values).sum()


def compute_mean_response(values, data):
    return data["X"] @ np.diag(values["lambda"]) @ values["L"] @ values["Ahat"]


def simulate_case(case, rng):
    sizes = dict(zip("npck", SIZES[case], strict=True))
    truth, data = draw_simulation(rng, sizes)
    if case == "collinear":
        noise = data["Y"] - compute_mean_response(truth, data)
        data["X"][:, 1] = -2 * data["X"][:, 3]
        data["Y"] = compute_mean_response(truth, data) + noise
    return truth, sizes | data


def flatten_free_entries(draws):
    """Return an array of shape (draw, free entry). Axis 0 of each output indexes the draw."""
    lower_mask = np.tri(*draws["L"].shape[1:], dtype=bool)
    arrays = [draws[name][:, lower_mask] if name == "L" else draws[name] for name in OUTPUTS]
    return np.column_stack([array.reshape(len(array), -1) for array in arrays])


def stack_draws(draws):
    return {name: np.array([values[name] for values in draws]) for name in OUTPUTS}


def list_priors(p, c, k):
    """Return the prior distribution of each free entry. The entries are independent."""
    L_priors = [stats.chi(k - j) if i == j else stats.norm for i, j in np.argwhere(np.tri(p, k))]
    lambda_priors, Ahat_priors = [stats.halfnorm] * p, [stats.norm] * (k * c)
    return [*lambda_priors, *L_priors, *Ahat_priors, stats.gamma(2, scale=10), stats.halfnorm]


def compute_min_p_value(entries, priors):
    """Return the smallest Kolmogorov-Smirnov p-value of the columns, Bonferroni-corrected."""
    pairs = zip(entries.T, priors, strict=True)
    return len(priors) * min(stats.kstest(column, prior.cdf).pvalue for column, prior in pairs)


def compute_density_differences(model, data, rng):
    """Return model's log density minus the direct one and the numerical log Jacobian.

    Also return the outputs at the random points where the difference was evaluated.
    """
    direct_model = build_model("rrr_direct", data)
    dimension, step = model.n_unconstrained, 1e-5
    offsets = step * np.vstack([np.eye(dimension), -np.eye(dimension)])
    points = rng.standard_normal((6, dimension)) * np.c_[[0.3, 1, 1, 1.5, 0.5, 0.5]]
    # Move z[1] to -7 and 7, where its spline is linear, along the first row of `mixing`.
    angles = 2 * np.pi * np.arange(1, dimension + 1) / dimension + np.pi / 4
    points[-2:] += np.outer([-7, 7], np.sqrt(2 / dimension) * np.sin(angles))
    outputs, differences = evaluate_outputs(model, points), []
    for index, point in enumerate(points):
        entries = flatten_free_entries(evaluate_outputs(model, point + offsets))
        jacobian = np.subtract(*np.split(entries, 2)) / (2 * step)
        values = {name: outputs[name][index] for name in OUTPUTS}
        differences.append(
            model.log_prob_grad(point)[0]
            - np.linalg.slogdet(jacobian).logabsdet
            - compute_direct_log_density(direct_model, values)
        )
    return np.array(differences), outputs


@pytest.mark.parametrize("case", SIZES)
def test_log_densities_agree_up_to_a_constant_and_the_jacobian(case):
    rng = np.random.default_rng(1)
    _, data = simulate_case(case, rng)
    differences, _ = compute_density_differences(build_model("rrr", data), data, rng)
    assert np.ptp(differences) < 1e-4


@pytest.mark.parametrize(
    ("name", "compute_expected_difference"),
    [
        ("no_diagonal_term", lambda outputs: -np.log(outputs["L"][:, 0, 0])),
        ("sigma_prior", lambda outputs: -12 * outputs["sigma"] ** 2),
    ],
)
def test_density_comparison_detects_wrong_priors(tmp_path, name, compute_expected_difference):
    for directory in ("stan", "config", "examples/rrr_priors"):
        shutil.copytree(ROOT / directory, tmp_path / directory)
    runpy.run_path(str(tmp_path / "examples/rrr_priors/write_studies.py"))
    rng = np.random.default_rng(1)
    _, data = simulate_case("bundled", rng)
    model = stanli.Model(tmp_path / f"examples/rrr_priors/{name}.stan", data=data)
    differences, outputs = compute_density_differences(model, data, rng)
    assert np.ptp(differences) > 0.1
    assert np.ptp(differences - compute_expected_difference(outputs)) < 1e-4


@pytest.mark.parametrize("case", ["bundled", "rank 3"])
def test_direct_program_has_the_documented_density(case):
    rng = np.random.default_rng(2)
    _, data = simulate_case(case, rng)
    model, priors, differences = build_model("rrr_direct", data), list_priors(*SIZES[case][1:]), []
    for _ in range(4):
        values, _ = simulate_case(case, rng)
        entries = flatten_free_entries(stack_draws([values]))[0]
        log_prior = sum(prior.logpdf(entry) for prior, entry in zip(priors, entries, strict=True))
        mean = compute_mean_response(values, data)
        log_likelihood = stats.t.logpdf(data["Y"], values["nu"], mean, values["sigma"]).sum()
        differences.append(compute_direct_log_density(model, values) - log_prior - log_likelihood)
    assert np.ptp(differences) < 1e-6


@pytest.mark.cmdstan
def test_cmdstan_and_stanli_agree_on_gradients_and_outputs():
    import cmdstanpy

    from flatrank.backends.cmdstan.compilation import compile_program
    from flatrank.backends.cmdstan.installation import activate_cmdstan

    activate_cmdstan()
    cmdstan_model = cmdstanpy.CmdStanModel(exe_file=compile_program(ROOT / "stan/rrr.stan"))
    for case in SIZES:
        _, data = simulate_case(case, np.random.default_rng(3))
        settings = {"chains": 1, "iter_warmup": 30, "iter_sampling": 3, "show_progress": False}
        fit = cmdstan_model.sample(data, inits=0.5, seed=1, sig_figs=17, **settings)
        outputs = fit.stan_variables()
        direct_model, differences = build_model("rrr_direct", data), []
        for index, log_density in enumerate(fit.method_variables()["lp__"][:, 0]):
            values = {name: outputs[name][index] for name in OUTPUTS}
            # The Jacobian of B = L Q is a term of the direct program's prior.
            lq_log_jacobian = np.arange(data["k"])[::-1] @ np.log(np.diag(values["L"]))
            log_density += lq_log_jacobian - outputs["log_jacobian"][index]
            differences.append(log_density - compute_direct_log_density(direct_model, values))
        assert np.ptp(differences) < 1e-6, case
        if data["c"] > data["p"] + 1:
            # V has a repeated eigenvalue 0, so rounding selects its basis and thus the coordinates.
            continue
        model, points = build_model("rrr", data), outputs["z_mixed"]
        for name, array in evaluate_outputs(model, points).items():
            np.testing.assert_allclose(array, outputs[name], atol=1e-6, err_msg=case)
        expected = cmdstan_model.log_prob({"z_mixed": points[0]}, data, sig_figs=17).to_numpy()[0]
        log_density, gradient = model.log_prob_grad(points[0])
        np.testing.assert_allclose(np.r_[log_density, gradient], expected, atol=1e-6, err_msg=case)


def test_coordinates_cover_the_support_of_the_prior():
    # Equal densities do not exclude a region that the transform never reaches.
    _, data = simulate_case("rank 3", np.random.default_rng(3))
    data["X"] = np.zeros_like(data["X"])
    fit = sample_posterior(build_model("rrr", data), chains=1, warmup=300, samples=5000, thin=5)
    # With X = 0, only nu and sigma (the last two entries) depend on Y.
    entries, priors = flatten_free_entries(fit)[:, :-2], list_priors(*SIZES["rank 3"][1:])[:-2]
    assert compute_min_p_value(entries, priors) > 0.01


@pytest.mark.parametrize("case", SIZES)
def test_chains_converge_from_random_inits(case):
    _, data = simulate_case(case, np.random.default_rng(4))
    # With n < p the coordinates are only roughly whitened, so the chains must be longer.
    fit = sample_posterior(build_model("rrr", data), samples=2000 if case == "n < p" else 500)
    assert not np.triu(fit["L"], 1).any()
    chains = flatten_free_entries(fit).reshape(fit.n_chains, fit.n_draws, -1)
    assert array_stats.ess(chains, chain_axis=0, draw_axis=1).min() > 100
    assert array_stats.rhat(chains, chain_axis=0, draw_axis=1).max() < 1.05


@pytest.mark.parametrize("sizes", [(40, 5, 4, 3), (30, 5, 3, 3)])
def test_divergences_are_rare_when_noise_hides_the_last_factor(sizes):
    rng = np.random.default_rng(5)
    data, divergent_fit_count = dict(zip("npck", sizes, strict=True)), 0
    for _ in range(12):
        model = build_model("rrr", data | draw_simulation(rng, data)[1])
        fit = sample_posterior(model, warmup=75, samples=1000, metric="unit_e")
        divergent_fit_count += fit.divergences.any()
    assert divergent_fit_count <= 2


@pytest.mark.parametrize("program_name", ["rrr", "rrr_direct"])
def test_rank_above_min_p_c_is_rejected(program_name):
    _, data = simulate_case("bundled", np.random.default_rng(5))
    with pytest.raises(RuntimeError, match="k is 7, but must be less than or equal to 6"):
        build_model(program_name, data | {"k": 7})


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_data_are_rejected(value):
    _, data = simulate_case("bundled", np.random.default_rng(5))
    data["Y"][3, 2] = value
    with pytest.raises(RuntimeError, match="only finite numbers"):
        build_model("rrr", data)


def test_simulator_draws_from_the_prior():
    rng = np.random.default_rng(6)
    truths = [simulate_case("rank 3", rng)[0] for _ in range(2000)]
    entries, priors = flatten_free_entries(stack_draws(truths)), list_priors(*SIZES["rank 3"][1:])
    assert compute_min_p_value(entries, priors) > 0.01
    correlations = stats.spearmanr(entries).statistic - np.eye(len(priors))
    assert np.abs(correlations).max() < 4.5 / np.sqrt(len(entries))
    priors[SIZES["rank 3"][1]] = stats.chi(2)  # L[1, 1] has 3 degrees of freedom
    assert compute_min_p_value(entries, priors) < 1e-6


def test_simulator_adds_student_t_noise_to_the_mean_response():
    rng = np.random.default_rng(7)
    probabilities, predictors = [], []
    for _ in range(100):
        truth, data = simulate_case("bundled", rng)
        mean = compute_mean_response(truth, data)
        probabilities.append(stats.t.cdf(data["Y"], truth["nu"], mean, truth["sigma"]))
        predictors.append(data["X"])
    assert stats.kstest(np.ravel(probabilities), "uniform").pvalue > 0.01
    assert stats.kstest(np.ravel(predictors), "norm").pvalue > 0.01


@pytest.mark.parametrize(("k", "message"), [(4, "above min"), (0, "at least 1")])
def test_simulator_rejects_an_invalid_rank(k, message):
    with pytest.raises(ValueError, match=message):
        draw_simulation(np.random.default_rng(8), {"n": 10, "p": 5, "c": 3, "k": k})


@pytest.mark.parametrize("case", SIZES)
def test_direct_program_has_finite_density_at_its_inits(case):
    rng = np.random.default_rng(9)
    truth, data = simulate_case(case, rng)
    model = build_model("rrr_direct", data)
    assert np.isfinite(compute_direct_log_density(model, truth | draw_inits(rng, data)))


def test_inits_approximate_the_coefficients_of_noise_free_data():
    rng = np.random.default_rng(10)
    truth, data = simulate_case("bundled", rng)
    data["Y"] = compute_mean_response(truth, data)
    means = [compute_mean_response(draw_inits(rng, data), data) for _ in range(200)]
    assert np.linalg.norm(np.mean(means, axis=0) - data["Y"]) < 0.05 * np.linalg.norm(data["Y"])
