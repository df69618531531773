import subprocess
import sys

import numpy as np
import pytest
from support import MODELS, assess_study

import flatrank

NOTEBOOK = """
import asyncio, numpy as np, flatrank, helper

def draw(rng, data):
    assert not data["scale"].flags.writeable and isinstance(data["n"], int)
    mu = rng.normal()
    return {"mu": mu}, {"y": rng.normal(mu, data["scale"])}

def fit(rng, data, draws):
    return {"mu": rng.normal(data["y"].sum() / 3 + helper.SHIFT, 3**-0.5, (1, draws))}

async def cell():
    data = {"scale": np.ones(2), "n": np.int32(2)}
    return flatrank.calibrate(model=fit, simulator=draw, data=data, simulations=30)

print(asyncio.run(cell()).verdict)
helper.SHIFT = 2
print(asyncio.run(cell()).verdict)
"""


def test_functions_defined_in_a_notebook_run_and_an_edit_is_noticed(tmp_path):
    (tmp_path / "helper.py").write_text("SHIFT = 0")
    finished = subprocess.run(
        [sys.executable, "-c", NOTEBOOK], cwd=tmp_path, capture_output=True, text=True
    )
    assert finished.stdout.split() == ["pass", "fail"], finished.stderr
    for pickled in tmp_path.rglob("*.pickle"):
        pickled.write_text("opening results must not read this")
    assert flatrank.load(tmp_path / "results" / "study").flagged == ["mu"]


def test_the_result_object(tmp_path):
    study = {"model": f"{MODELS}/normal.py:fit", "simulator": f"{MODELS}/normal.py:draw"}
    result = flatrank.calibrate(study, simulations=25, out=tmp_path, cores=1)
    assert result.verdict == "pass" and "Verdict: pass" in repr(result)
    assert np.array_equal(
        result.ranks["rank"], assess_study(simulations=25).records["rank"].ravel()
    )
    assert len(result.simulations) == 25 and set(result.quantities["quantity"]) == {
        "mu[1]",
        "mu[2]",
    }
    assert "Pass: study" in result._repr_html_()
    titles = {text.get_text() for text in result.plot("coverage", "mu[2]").axes[0].texts}
    assert "mu[2]" in titles and "mu[1]" not in titles
    with pytest.raises(flatrank.InputError, match="'tau' was not tested"):
        result.plot("ecdf", "tau")


def test_bad_input_raises():
    with pytest.raises(flatrank.InputError, match="Did you mean 'simulator'"):
        flatrank.calibrate(model=print, simulater=print)
