import numpy as np
import pytest
from matplotlib.figure import Figure
from support import assess_study

from flatrank.api.plotting import plot_quantities
from flatrank.core.errors import InputError
from flatrank.reporting.figures import PLOT_FUNCTIONS


@pytest.fixture(scope="module")
def assessment():
    return assess_study(simulations=30)


@pytest.mark.parametrize("kind", PLOT_FUNCTIONS)
def test_plot_draws_on_caller_axes_with_visible_labels(assessment, kind):
    figure = Figure()
    unused_ax, ax = figure.subplots(1, 2)
    assert plot_quantities(assessment, kind, "mu[2]", ax) is figure
    assert ax.axison and ax.get_title() == "mu[2]" and ax.get_xlabel() and ax.get_ylabel()
    assert ax.has_data() and not unused_ax.has_data()


def test_recovery_plot_is_in_data_coordinates(assessment):
    axes = plot_quantities(assessment, "recovery", "mu", None).axes
    assert [ax.get_title() for ax in axes] == ["mu[1]", "mu[2]"]
    expected = np.column_stack([assessment.records[name][:, 1] for name in ("truth", "mean")])
    assert np.array_equal(axes[1].lines[-1].get_xydata(), expected)


def test_plot_rejects_fewer_axes_than_quantities(assessment):
    with pytest.raises(InputError, match=r"ax has 1 Axes.*2 quantities.*mu\[1\], mu\[2\]"):
        plot_quantities(assessment, "ecdf", "mu", Figure().subplots())
