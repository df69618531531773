"""`flatrank.check`, and the methods of its result."""

import shutil

import numpy as np
import pytest

import flatrank

SIMULATION_COUNT = 100
RNG = np.random.default_rng(3)
MU = RNG.normal(size=(SIMULATION_COUNT, 2))
Y = RNG.normal(MU, 0.5)
NOISE = RNG.normal(size=(SIMULATION_COUNT, 2, 50, 2))
EXACT_DRAWS = 0.8 * Y[:, None, None] + 0.2**0.5 * NOISE


def check_draws(draws, data=None, **options):
    return flatrank.check({"mu": draws}, {"mu": MU}, data, independent=True, **options)


def test_exact_draws_pass_and_write_nothing_to_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = check_draws(EXACT_DRAWS, {"y": Y, "N": 2})
    result.assert_calibrated()
    expected_ranks = (MU[:, None, None] > EXACT_DRAWS).sum(axis=(1, 2))
    assert np.array_equal(result.ranks["rank"], expected_ranks.ravel())
    assert "Pass: check" in result.report.read_text() and not list(tmp_path.iterdir())


@pytest.mark.parametrize("y", [Y, [[*row] + [0] * (i % 3) for i, row in enumerate(Y)]])
def test_prior_draws_fail_with_data(y):
    assert set(check_draws(NOISE, {"y": y}).flagged) >= {"mu[1]", "mu[2]"}


def test_prior_draws_without_data_are_inconclusive():
    result = check_draws(NOISE)
    assert result.verdict == "inconclusive" and "learns from the data" in repr(result)


def test_ignored_group_is_named():
    rng = np.random.default_rng(4)
    effects = rng.normal(size=(300, 30))
    y = rng.normal(effects, 0.5)
    draws = rng.normal(0.8 * y[:, None, None], 0.2**0.5, (300, 1, 63, 30))
    draws[..., 11] = rng.normal(size=(300, 1, 63))
    result = flatrank.check({"a": draws}, {"a": effects}, {"y": y}, independent=True)
    assert result.flagged == ["a[12]"]


def test_assert_calibrated_raises_whole_explanation():
    result = check_draws(EXACT_DRAWS + 1)
    with pytest.raises(AssertionError, match="Verdict: fail") as error:
        result.assert_calibrated()
    assert all(line in str(error.value) for line in result.summary["explanation"])


def test_nan_simulations_count_as_failed_fits():
    draws = EXACT_DRAWS.copy()
    draws[::10, 1] = np.nan
    result = check_draws(draws)
    assert (result.simulations["status"][::10] == "fit_failed").all()
    with pytest.raises(AssertionError, match="Verdict: inconclusive"):
        result.assert_calibrated()


def test_result_keeps_report_tables_and_plots_after_overwrite(tmp_path):
    first = check_draws(EXACT_DRAWS, out=tmp_path)
    assert first.report == tmp_path / "report.html"
    html = flatrank.load(tmp_path)._repr_html_()
    second = check_draws(EXACT_DRAWS + 1, out=tmp_path)
    shutil.rmtree(tmp_path / "batches")
    assert "<h1>Pass" in first.report.read_text() and "<h1>Fail" in second.report.read_text()
    assert not first.quantities["flagged"].any()
    assert first._repr_html_().split("<code>")[0] == html.split("<code>")[0]
    means = first.plot("recovery", "mu[1]").axes[0].lines[-1].get_ydata()
    assert np.allclose(means, EXACT_DRAWS[..., 0].mean(axis=(1, 2)))


@pytest.mark.parametrize(
    ("draws", "truth", "data", "message"),
    [
        (NOISE, {"mu": MU}, None, "draws must be a dict"),
        ({"mu": NOISE[:, 0, :, 0]}, {"mu": MU}, None, r"draws\['mu'\] has shape \(100, 50\)"),
        ({"mu": NOISE, "b": NOISE[:, :1]}, {"mu": MU}, None, r"draws\['b'\].*draws\['mu'\]"),
        ({"mu": NOISE}, {"mu": MU[:9]}, None, "draws has 100 simulations and truth has 9"),
        ({"mu": NOISE}, {"mu": MU[:, 0]}, None, "'mu' has shape"),
        ({"mu": NOISE}, {"mu": ["a"] * 100}, None, r"truth\['mu'\] is not a numeric array"),
        ({"mu": NOISE}, {"mu": MU}, {"x": [1, 2]}, r"data\['x'\] has length 2"),
        ({"mu": NOISE * np.nan}, {"mu": MU}, None, "None of the 100 simulations"),
    ],
)
def test_invalid_arrays_raise_input_error(draws, truth, data, message):
    with pytest.raises(flatrank.InputError, match=message):
        flatrank.check(draws, truth, data)
