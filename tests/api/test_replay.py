"""The ArviZ file and the pairs plot of `flatrank replay`."""

import json

import numpy as np
import pandas as pd
import xarray as xr
from support import run_cli

from flatrank.reporting.pairs_plot import draw_pairs, select_pair_indices

MODEL = """
def draw(rng, data):
    x = rng.normal(size=2)
    return {"x": x}, {"y": rng.normal(x), "label": "text"}

def fit(rng, data, draws):
    x = rng.normal(data["y"] / 2, 0.5**0.5, (2, draws, 2))
    return {"x": x, "divergent__": x[..., 1] > 0}
"""


def test_replay_writes_arviz_file_with_statistics_and_pairs_plot(tmp_path):
    (tmp_path / "m.py").write_text(MODEL)
    study = {"model": "m.py:fit", "simulator": "m.py:draw", "simulations": 2, "data": {"N": 2}}
    (tmp_path / "s.yaml").write_text(json.dumps(study))
    run_cli("run", tmp_path / "s.yaml", "--out", tmp_path / "out", "--cores", 1)
    assert run_cli("replay", tmp_path / "out", 1, "--pairs", "x").returncode == 0
    directory = tmp_path / "out" / "replay" / "1"
    tree = xr.load_datatree(directory / "posterior.nc", engine="h5netcdf")
    x2 = tree["posterior"]["x"].sel(x_dim_0=2)
    assert np.allclose(x2.values.ravel(), pd.read_csv(directory / "draws.csv")["x[2]"])
    assert tree["sample_stats"]["diverging"].equals(x2.drop_vars("x_dim_0") > 0)
    truth = json.loads((directory / "truth.json").read_text())
    assert tree["truth"]["x"].values.tolist() == truth["x"]
    assert list(tree["observed_data"].data_vars) == ["y"] and tree["constant_data"]["N"] == 2
    assert (directory / "pairs.png").read_bytes().startswith(b"\x89PNG")


def test_pairs_plot_selects_and_marks_funnel():
    rng = np.random.default_rng(0)
    tau = rng.lognormal(size=500)
    names = [*(f"theta[{i}]" for i in range(1, 9)), "constant", "tau"]
    draws = np.vstack([rng.normal(0, tau, (8, 500)), np.ones(500), tau])
    is_divergent = tau < 0.2
    indices = select_pair_indices(names, draws, np.full(10, 400), is_divergent)
    assert 9 in indices and 8 not in indices
    figure = draw_pairs(["theta[1]", "tau"], draws[[0, 9]], np.array([0.3, 2.0]), is_divergent)
    ax = figure.axes[1]
    _, divergences, truth = (line.get_xydata() for line in ax.lines)
    assert np.array_equal(divergences, draws[[0, 9]][:, is_divergent].T)
    assert truth.tolist() == [[0.3, 2.0]]
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", "log")
