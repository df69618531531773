"""What every backend in the registry must do, on a gamma-Poisson model with a known posterior."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np
import pytest
from ppl_support import require_backend
from scipy import stats
from support import MODELS, ROOT, assess_study

from flatrank.backends.base import SampleRequest
from flatrank.backends.registry import BACKEND_MODULES, get_backend
from flatrank.core.types import FitError
from flatrank.study.loading import read_study

EXAMPLE = ROOT / "examples/gamma_rate"
MODEL_REFERENCES = {
    "cmdstan": f"{EXAMPLE}/right.stan",
    "stanli": f"{EXAMPLE}/right.stan",
    "python": f"{MODELS}/gamma_poisson.py:fit",
    "batched": f"{MODELS}/gamma_poisson.py:fit_block",
    "numpyro": f"{MODELS}/numpyro_models.py:define_gamma_poisson",
    "pymc": f"{MODELS}/pymc_models.py:define_gamma_poisson",
}
DATA = {"N": 3, "y": np.array([3, 9, 4])}
POSTERIOR = stats.gamma(3 + 16, scale=1 / (0.5 + 3))


def list_marks(name):
    """One pytest worker runs all tests of a backend, so that it compiles the model once."""
    marks = [pytest.mark.xdist_group(f"conformance-{name}")]
    return [*marks, pytest.mark.cmdstan] if name == "cmdstan" else marks


def get_keys(name):
    return {"backend": name, "model": MODEL_REFERENCES[name]}


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=list_marks(name)) for name in BACKEND_MODULES]
)
def keys(request):
    require_backend(request.param)
    return get_keys(request.param)


@cache
def create_sampler(name, directory):
    study = read_study(EXAMPLE / "right.yaml", get_keys(name) | {"sampler.iter_sampling": 1000})
    return get_backend(name).create_sampler(study, {"N": 3}, directory)


def sample_requests(name, directory, requests):
    return create_sampler(name, directory).sample_block(requests)


@pytest.fixture(scope="module")
def sample_block(keys, tmp_path_factory):
    """The sampler has a process of its own, since it may start threads and studies fork."""
    name, directory = keys["backend"], tmp_path_factory.mktemp("sampler")
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        yield lambda *requests: pool.submit(sample_requests, name, directory, requests).result()


def create_request(seed, data=DATA, **fields):
    return SampleRequest(np.random.default_rng(seed), data, **fields)


def test_draws_follow_the_posterior(sample_block):
    [sample] = sample_block(create_request(0, length_multiplier=4))
    draws = sample.draws["intensity"]
    assert draws.shape == (2, 4000)
    assert draws.mean() == pytest.approx(POSTERIOR.mean(), rel=0.02)
    assert draws.std() == pytest.approx(POSTERIOR.std(), rel=0.06)


def test_draws_depend_only_on_the_request_and_its_block(sample_block, keys):
    first, other, repeated = sample_block(*map(create_request, (1, 2, 1)))
    if (
        get_backend(keys["backend"])
        .get_capabilities(read_study(EXAMPLE / "right.yaml", keys))
        .block_size
        > 1
    ):
        repeated, _, _ = sample_block(*map(create_request, (1, 2, 1)))
    assert np.array_equal(first.draws["intensity"], repeated.draws["intensity"])
    assert not np.array_equal(first.draws["intensity"], other.draws["intensity"])


def test_failed_fit_does_not_affect_its_block(sample_block):
    invalid = {"N": 3, "y": np.array([-30, 9, 4])}
    failure, sample = sample_block(create_request(1, invalid), create_request(1))
    assert isinstance(failure, FitError) and str(failure)
    assert sample.draws["intensity"].mean() == pytest.approx(POSTERIOR.mean(), rel=0.05)


def test_study_passes_and_matches_the_declared_capabilities(keys):
    assessment = assess_study(EXAMPLE / "right.yaml", simulations=40, **keys)
    capabilities = get_backend(keys["backend"]).get_capabilities(assessment.study)
    assert assessment.verdict == "pass"
    assert ("lp__" in assessment.records.names) == capabilities.log_density
