import pytest
from support import ROOT, assess_study

from flatrank.cli.skeleton import write_skeleton
from flatrank.core.errors import InputError


def test_completed_skeleton_is_a_study(tmp_path):
    model = tmp_path / "right.stan"
    model.write_bytes((ROOT / "examples/gamma_rate/right.stan").read_bytes())
    study, simulator = write_skeleton(model)
    assert "data: {N: 10}" in study.read_text()
    assert 'simulated["y"] = ...  # TODO: array[N] int y' in simulator.read_text()
    with pytest.raises(InputError, match="'intensity' is still to be filled in"):
        assess_study(study)
    filled = simulator.read_text().replace("...", "rng.gamma(3, 2)", 1)
    simulator.write_text(filled.replace("...", 'rng.poisson(truth["intensity"], data["N"])'))
    assert assess_study(study, simulations=30).verdict == "pass"
    with pytest.raises(InputError, match="already exists"):
        write_skeleton(model)
    assert "rng.poisson" in simulator.read_text()
