"""The densities, derived simulators and errors of the backends numpyro and pymc."""

import numpy as np
import pytest
from ppl_support import BACKEND_NAMES, call_with_runner, get_model_keys, require_backend
from scipy import stats
from support import MODELS, ROOT, assess_study

from flatrank.backends.base import SampleRequest
from flatrank.backends.ppl import backend as ppl_backend
from flatrank.core.errors import InputError
from flatrank.pipeline.review import needs_final_review
from flatrank.study.loading import read_study

GAMMA_STUDY = ROOT / "examples/gamma_rate/right.yaml"
DATA = {"y": [4.0, 5.5, 9.0]}
SIMULATOR = f"{MODELS}/normal.py:draw"

for_each_backend = pytest.mark.parametrize("backend", BACKEND_NAMES)


def simulate_first_dataset(runner):
    return runner.simulate_dataset(0)


@for_each_backend
def test_derived_simulator_and_outputs_agree_with_scipy(backend, tmp_path):
    def simulate_and_evaluate(runner):
        datasets = [runner.simulate_dataset(index) for index in range(1, 501)]
        posterior = runner.sampler.model.get_posterior(datasets[0].data)
        return datasets, runner.simulate_dataset(1), posterior.compute_outputs(np.array([[0.1]]))

    datasets, repeated, outputs = call_with_runner(
        simulate_and_evaluate, tmp_path, backend, "normal", data=DATA
    )
    mu = np.array([dataset.truth["mu"] for dataset in datasets])
    y = np.array([dataset.data["y"] for dataset in datasets])
    assert y.shape == (500, 3) and np.array_equal(repeated.data["y"], y[0])
    assert stats.kstest(mu, stats.norm(1, 2).cdf).pvalue > 0.001
    assert stats.kstest((y - mu[:, None]).ravel(), stats.norm(0, 3).cdf).pvalue > 0.001
    assert abs(np.corrcoef(y[:, 0] - mu, y[:, 1] - mu)[0, 1]) < 0.15
    log_lik = stats.norm(0.1, 3).logpdf(y[0])
    assert outputs["double_mu"][0] == 0.2  # float32 would differ
    assert outputs["log_lik"][0] == pytest.approx(log_lik, rel=1e-7)
    assert outputs["lp__"][0] == pytest.approx(log_lik.sum() + stats.norm(1, 2).logpdf(0.1))


@for_each_backend
@pytest.mark.parametrize(
    ("model_name", "keys", "message"),
    [
        ("flat_prior", {}, "'mu' has a flat prior.*give a `simulator`"),
        ("penalty", {}, "'penalty' is a (factor|Potential)"),
        ("discrete", {}, "discrete parameter 'label'"),
        ("wide_prior", {}, "(?s)too many unusable.*'y' is over.*`accept"),
        ("normal", {"outcomes": "yy"}, "outcomes: 'yy' is not observed.*Did you mean 'y'"),
    ],
)
def test_unsupported_model_raises_input_error(backend, model_name, keys, message, tmp_path):
    with pytest.raises(InputError, match=message):
        call_with_runner(simulate_first_dataset, tmp_path, backend, model_name, data=DATA, **keys)


@for_each_backend
def test_missing_extra_names_the_remedy(backend, monkeypatch):
    monkeypatch.setattr(ppl_backend, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=rf"pip install '\.\[{backend}\]'"):
        read_study(get_model_keys(backend, "normal"))


@for_each_backend
def test_example_loads_and_ends_with_a_search_for_the_cause(backend):
    require_backend(backend)
    assert needs_final_review(read_study(ROOT / "examples" / backend / "study.yaml"))


@for_each_backend
@pytest.mark.parametrize(
    ("keys", "message"),
    [({"observed": DATA}, "posterior SBC needs"), ({"protocol": "quick"}, "independent")],
)
def test_keys_that_need_a_simulator_are_refused(backend, keys, message):
    with pytest.raises(InputError, match=message):
        read_study(get_model_keys(backend, "normal") | keys)


@for_each_backend
@pytest.mark.parametrize(
    ("model_name", "verdict"), [("gamma_poisson", "pass"), ("scale_for_rate", "fail")]
)
def test_quick_check_compares_model_and_simulator(backend, model_name, verdict):
    require_backend(backend)
    keys = get_model_keys(backend, model_name)
    assert assess_study(GAMMA_STUDY, protocol="quick", simulations=60, **keys).verdict == verdict


@for_each_backend
def test_truth_outside_the_support_has_zero_density(backend, tmp_path):
    def compute_truths(runner):
        data, sampler = {"N": 2, "y": np.array([3, 4])}, runner.sampler
        truth = {"intensity": -1.0}
        [sample] = sampler.sample_block(
            [SampleRequest(np.random.default_rng(0), data, truth=truth)]
        )
        return [sampler.compute_derived_truth({"intensity": x}, data, sample, ()) for x in (-1, 2)]

    invalid, valid = call_with_runner(
        compute_truths, tmp_path, backend, "gamma_poisson", simulator=SIMULATOR, protocol="quick"
    )
    log_density = stats.gamma(3, scale=2).logpdf(2) + stats.poisson(2).logpmf([3, 4]).sum()
    assert invalid["lp__"] == -np.inf
    assert valid["lp__"] == pytest.approx(log_density + np.log(2))  # with the Jacobian term


def test_numpyro_model_that_reads_its_outcome_has_no_derived_simulator(tmp_path):
    with pytest.raises(InputError, match="the distribution of 'mu' changes when y is None"):
        call_with_runner(
            simulate_first_dataset, tmp_path, "numpyro", "prior_from_outcome", data=DATA
        )


def test_numpyro_refuses_simulated_data_that_the_model_does_not_take(tmp_path):
    def bind_data(runner):
        runner.sampler.model.get_posterior({"ys": np.zeros(3)})

    with pytest.raises(InputError, match=r"returns 'ys'.*Did you mean 'y'"):
        call_with_runner(bind_data, tmp_path, "numpyro", "normal", simulator=SIMULATOR)


def test_numpyro_block_is_continued_with_no_compilation(tmp_path):
    def sample_and_extend(runner):
        rngs, sampler = map(np.random.default_rng, range(3)), runner.sampler
        datasets = [{"y": np.full(3, mean)} for mean in (-20.0, 20.0)]
        first = sampler.sample_block([SampleRequest(next(rngs), data) for data in datasets])
        request = SampleRequest(next(rngs), datasets[1], 3.3, previous=first[1])
        [continued] = sampler.sample_block([request])
        [restarted] = sampler.sample_block([SampleRequest(request.rng, datasets[0], 4, 2)])
        functions = sampler.model.get_posterior(datasets[0]).program.chain_functions
        draws = [sample.draws["mu"] for sample in (*first, continued, restarted)]
        return draws, [function._cache_size() for function in functions]

    settings = {"block_size": 2, "iter_sampling": 250}
    draws, compilation_counts = call_with_runner(
        sample_and_extend, tmp_path, "numpyro", "normal", simulator=SIMULATOR, sampler=settings
    )
    assert compilation_counts == [1, 1]
    assert [array.shape for array in draws] == [(2, 250), (2, 250), (2, 825), (2, 1000)]
    assert np.array_equal(draws[2][:, :250], draws[1])
    precision = 1 / 4 + 3 / 9
    for array, mean in zip(draws, (-20, 20, 20, -20), strict=True):
        assert array.mean() == pytest.approx((1 / 4 + mean / 3) / precision, abs=0.4)
        assert array.std() == pytest.approx(precision**-0.5, rel=0.2)


def test_pymc_constants_follow_each_data_set_with_one_compilation(tmp_path):
    outcomes = np.random.default_rng(0).normal(5, 3, (3, 4))

    def evaluate_densities(runner):
        model, position = runner.sampler.model, np.array([[0.3]])
        values = [model.get_posterior({"y": y}).compute_outputs(position) for y in outcomes]
        return [each["lp__"][0] for each in values], model.caches["outputs"].miss_count

    values, compilation_count = call_with_runner(
        evaluate_densities, tmp_path, "pymc", "prior_from_outcome", simulator=SIMULATOR
    )
    expected = [
        stats.norm(y.mean(), y.std()).logpdf(0.3) - ((y - 0.3) ** 2).sum() * y.var()
        for y in outcomes
    ]
    assert values == pytest.approx(expected)
    assert compilation_count == 1


def test_pymc_constant_that_is_not_lifted_causes_recompilation(tmp_path):
    def evaluate_densities(runner):
        posteriors = (runner.sampler.model.get_posterior({"y": np.full(3, x)}) for x in (1.0, 2.0))
        return [each.compute_outputs(np.zeros((1, 1)))["lp__"][0] for each in posteriors]

    values = call_with_runner(
        evaluate_densities, tmp_path, "pymc", "centred_prior", simulator=SIMULATOR
    )
    expected = [stats.norm(x, 2).logpdf(0) + 3 * stats.norm(0, 3).logpdf(x) for x in (1, 2)]
    assert values == pytest.approx(expected)


def test_pymc_derived_simulator_and_fits_share_one_prior(tmp_path):
    def evaluate_density(runner):
        data = runner.simulate_dataset(1).data
        posterior = runner.sampler.model.get_posterior(data)
        return data["y"], posterior.compute_outputs(np.zeros((1, 1)))["lp__"][0]

    y, value = call_with_runner(evaluate_density, tmp_path, "pymc", "centred_prior", data=DATA)
    log_prior = stats.norm(np.mean(DATA["y"]), 2).logpdf(0)
    assert value == pytest.approx(log_prior + stats.norm(0, 3).logpdf(y).sum())


def test_pymc_derived_simulator_respects_an_ordered_transform(tmp_path):
    def draw_truths(runner):
        return np.array([runner.simulate_dataset(index).truth["mu"] for index in range(1, 301)])

    mu = call_with_runner(draw_truths, tmp_path, "pymc", "ordered", data=DATA)
    assert (mu[:, 0] < mu[:, 1]).all()
    assert stats.kstest(mu[:, 1], lambda x: stats.norm.cdf(x) ** 2).pvalue > 0.001
