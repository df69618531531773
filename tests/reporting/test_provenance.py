import json

import pytest
from support import run_cli, write_study

from flatrank.core.config import Study
from flatrank.reporting.provenance import format_settings, redact_command

SECRET = 731.125


def test_report_shows_the_source_and_no_data_value(tmp_path):
    (tmp_path / "data.json").write_text(json.dumps({"K": 2, "real": [[SECRET, 1, 2], [3, 4, 5]]}))
    study = write_study(
        tmp_path, data="data.json", sampler={"options": {"skip": 3}}, simulations=60
    )
    with (tmp_path / "normal.py").open("a") as file:
        file.write(f"\nOBSERVED = [\n    {SECRET},\n]\n")
    run_cli("run", study, "--out", tmp_path / "out", "--set", f"data.x=[{SECRET}, 2]")
    page = (tmp_path / "out" / "report.html").read_text()
    assert str(SECRET) not in page and "shape 2 x 3, sha256" in page
    assert "def observe(rng, truth, data):" in page
    assert (tmp_path / "out" / "figures" / "associations.png").exists()


@pytest.mark.parametrize(
    "keys",
    [
        {"observed": {"y": [SECRET]}},
        {"data": {"by_patient": {"a": SECRET}}},
        {"data": {"csv": f"y\n{SECRET}"}},
        {"inits": {"theta": [SECRET]}},
        {"sampler": {"options": {"x": [SECRET]}}},
    ],
)
def test_settings_hold_no_array_value(keys):
    text = format_settings(Study("model.stan", "simulate.stan", **keys))
    assert str(SECRET) not in text and "sha256" in text


def test_command_keeps_its_scalars():
    command = "flatrank run s.yaml --set data.N=5 '--set=observed={y: [1]}'"
    assert redact_command(command) == "flatrank run s.yaml --set data.N=5 --set=observed=..."
