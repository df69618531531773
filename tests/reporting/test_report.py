import re

import pandas as pd
import pytest
from support import assess_code, assess_study

import flatrank
from flatrank.reporting.figures import figures
from flatrank.reporting.study_report import write_results
from flatrank.storage.layout import ResultsDirectory
from flatrank.storage.manifest import RunManifest, save_manifest

ODD_NAMES = ["<b>", "$x^$", "=1+1", "NA"]


def write(folder, assessment):
    run = RunManifest("0" * 16, assessment.study, {}, {"flatrank": "0"}, "<script>")
    save_manifest(run, ResultsDirectory(folder))
    return write_results(ResultsDirectory(folder), run, assessment)


def test_names_stay_text_and_the_page_needs_no_network(tmp_path):
    code = f"""
def draw(rng, data):
    return {{name: rng.normal() for name in {ODD_NAMES}}}, {{}}
def fit(rng, data, draws):
    return {{name: rng.normal(2, 1, (1, draws)) for name in {ODD_NAMES}}}
"""
    write(tmp_path / "out", assess_code(tmp_path, code, simulations=30, name="<i>"))
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;b&gt;" in page and not re.search("<(b|i|script)>", page)
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert re.search(r"<body>\s*<div[^>]*>\s*<h1>Fail", page)
    table = pd.read_csv(tmp_path / "out" / "quantities.csv", keep_default_na=False)
    assert set(table["quantity"]) == {"<b>", "$x^$", "'=1+1", "NA"}
    assert set(flatrank.load(tmp_path / "out").quantities["quantity"]) == set(ODD_NAMES)


def test_many_quantities_show_the_worst_first(tmp_path):
    code = """
def draw(rng, data):
    return {"x": rng.normal(size=300)}, {}
def fit(rng, data, draws):
    return {"x": rng.normal(2 * (np.arange(300) == 211), 1, (1, draws, 300))}
"""
    found = assess_code(tmp_path, code, simulations=40, protocol={"independent": True})
    texts = [text.get_text() for text in figures(found)["histograms"]().axes[0].texts]
    assert list(found.diagnoses) == texts[:1] == ["x[212]"]
    assert sum(text.startswith("x[") for text in texts) == 24


@pytest.mark.parametrize("above", [1.5, -99])
def test_unusable_simulations_are_all_accounted_for(tmp_path, above):
    found = assess_study(simulations=40, sampler={"options": {"fault": "throw", "above": above}})
    counts = write(tmp_path, found)["simulations"]
    table = pd.read_csv(tmp_path / "simulations.csv")
    assert table["simulation"].tolist() == list(range(counts["run"]))
    assert table["used"].sum() == counts["used"] < counts["run"]
    assert "no start was found" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "figures" / "unusable.png").exists() == (counts["used"] > 0)
