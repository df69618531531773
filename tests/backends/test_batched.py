import json

import numpy as np
import pytest
from support import ROOT, assess_code, assess_study, read_ranks, run_cli

from flatrank.core.errors import InputError

MODEL = """
def draw(rng, data):
    mu = rng.normal()
    return {"mu": mu}, {"y": rng.normal(mu, 1)}
def fit(rng, datasets, draws):
    y = np.array([data["y"] for data in datasets])[:, None, None]
    mu = rng.normal(y / 2, 0.5**0.5, (len(datasets), 2, draws))
    %s
    return {"mu": mu}
"""
# Each draw is repeated 8 times for half of the data sets, so only their fits are extended.
REPEATED_DRAWS = "mu = np.where(y > 0, mu[..., np.arange(draws) // 8], mu)"


def test_example_passes():
    assert assess_study(ROOT / "examples/batched/study.yaml", simulations=200).verdict == "pass"


def test_ranks_do_not_depend_on_cores_or_batch_size(tmp_path):
    (tmp_path / "model.py").write_text(f"import numpy as np\n{MODEL % REPEATED_DRAWS}")
    study = {"backend": "batched", "model": "model.py:fit", "simulator": "model.py:draw"}
    study |= {"simulations": 50, "sampler": {"block_size": 8}}
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    for cores, batch_size in (1, 100), (2, 13):
        options = "--cores", cores, "--set", f"batch_size={batch_size}", "--out", f"out-{cores}"
        assert run_cli("run", "study.yaml", *options, cwd=tmp_path).returncode == 0
    assert read_ranks(tmp_path / "out-1").equals(read_ranks(tmp_path / "out-2"))


def test_results_in_the_wrong_order_fail(tmp_path):
    assert assess_code(tmp_path, MODEL % "mu = mu[::-1]", backend="batched").verdict == "fail"


def test_error_affects_only_its_data_set(tmp_path):
    records = assess_code(tmp_path, MODEL % "assert y.max() < 2.5", backend="batched").records
    is_failed = records["status"] == "fit_failed"
    assert 0 < is_failed.mean() < 0.15 and set(records["status"][~is_failed]) == {"ok"}


@pytest.mark.parametrize("statement", ["mu = mu[0]", "mu = mu[:, 0]", "mu = mu[1:]"])
def test_wrong_shape_is_named(tmp_path, statement):
    with pytest.raises(InputError, match=r"for 64 data sets.*\(len\(datasets\), chains, draws"):
        assess_code(tmp_path, MODEL % statement, backend="batched")


def test_last_block_may_exceed_the_precomputed_simulations(tmp_path):
    rng, directory = np.random.default_rng(0), tmp_path / "simulations"
    directory.mkdir()
    for index, mu in enumerate(rng.normal(size=30)):
        simulation = {"truth": {"mu": mu}, "data": {"y": rng.normal(mu, 1)}}
        (directory / f"{index}.json").write_text(json.dumps(simulation))
    keys = {"backend": "batched", "simulator": str(directory), "simulations": 30}
    assert list(assess_code(tmp_path, MODEL % "", **keys).records["status"]) == ["ok"] * 30
