import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import ROOT, run_cli

import flatrank


def check_normal(bias=0.0, width=1.0, names=("mu",), simulation_count=400):
    """Check draws of N(y / 2, 1 / 2), whose first quantity has the given errors."""
    rng = np.random.default_rng(0)
    draws, truth = {}, {}
    for name in names:
        truth[name] = rng.normal(size=simulation_count)
        errors = rng.normal(bias, width, (simulation_count, 1, 99))
        draws[name] = rng.normal(truth[name])[:, None, None] / 2 + 0.5**0.5 * errors
        bias, width = 0, 1
    return flatrank.check(draws, truth, independent=True)


@pytest.fixture(scope="module")
def results():
    return {
        "exact": check_normal(names=["mu", "tau", "extra"]),
        "<b>$^$": check_normal(bias=0.5, names=["mu", "tau"]),
        "_narrow": check_normal(width=0.7, names=["mu", "tau"]),
    }


def test_table_recovers_known_errors(results):
    comparison = flatrank.compare(results)
    assert comparison.studies["verdict"].tolist() == ["pass", "fail", "fail"]
    table = comparison.quantities
    assert table["quantity"].tolist() == ["mu"] * 3 + ["tau"] * 3 + ["extra"]
    assert table["bias"][:3].tolist() == pytest.approx([0, 0.5, 0], abs=0.15)
    assert table["width_ratio"][:3].tolist() == pytest.approx([1, 1, 0.7], abs=0.1)
    assert table["contraction"][:3].tolist() == pytest.approx([0.5, 0.5, 0.755], abs=0.07)


def test_plot_overlays_curve_of_each_study(results):
    ax = Figure().subplots()
    flatrank.compare(results).plot("mu", ax=ax).canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(results)
    for line, result in zip(ax.lines[1:], results.values(), strict=True):
        expected = result.plot("ecdf", "mu").axes[0].lines[-1]
        assert np.array_equal(line.get_xydata(), expected.get_xydata())


def test_page_escapes_labels_and_preserves_user_files(results, tmp_path):
    (tmp_path / "comparison.csv").write_text("mine")
    with pytest.raises(flatrank.InputError, match=r"comparison.csv was not written by"):
        flatrank.compare(results, out=tmp_path)
    (tmp_path / "comparison.csv").unlink()
    flatrank.compare(results, out=tmp_path)
    page = flatrank.compare(results, out=tmp_path).report.read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))


def test_studies_with_no_common_quantity_are_rejected(results):
    with pytest.raises(
        flatrank.InputError, match="in common: 'a' tested mu, tau, extra; 'b' tested x"
    ):
        flatrank.compare({"a": results["exact"], "b": check_normal(names=["x"])})
    with pytest.raises(flatrank.InputError, match="at least 2 studies"):
        flatrank.compare(results["exact"])


def test_command_compares_stored_studies(tmp_path):
    directory = ROOT / "tests/fixtures/study-v1"
    process = run_cli("compare", directory, directory, "--out", tmp_path)
    assert process.returncode == 0 and "study-v1 (2)" in process.stdout
    table = pd.read_csv(tmp_path / "comparison.csv")
    expected_seconds = pd.read_csv(directory / "simulations.csv")["seconds"].mean()
    assert table["seconds_per_simulation"][0] == pytest.approx(expected_seconds, abs=1e-4)
