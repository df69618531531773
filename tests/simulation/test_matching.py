import numpy as np
import pytest

from flatrank.core.errors import InputError
from flatrank.simulation.matching import align_draws


def align_values(truth, draw, requested_names=None, output_names=None):
    """Align `truth` with a posterior whose one draw is `draw`. Both also have `mu`."""
    truth, draw = ({"mu": 0.0} | side for side in (truth, draw))
    draws = {name: np.array(value, float)[None, None] for name, value in draw.items()}
    return align_draws(
        {k: np.array(v) for k, v in truth.items()}, draws, requested_names, output_names
    )


@pytest.mark.parametrize(
    "name", ["Beta", "betas", "beta_true", "true_beta", "beta_", "btea", "beta1", "BETA"]
)
def test_similar_name_is_an_input_error_unless_quantities_are_listed(name):
    with pytest.raises(InputError, match=f"truth has '{name}' and the posterior has 'beta'"):
        align_values({name: 1}, {"beta": 1})
    assert align_values({name: 1}, {"beta": 1}, ["mu"]).names == ("mu",)


@pytest.mark.parametrize(("true_name", "drawn_name"), [("z", "y_rep"), ("y", "y_rep"), ("a", "b")])
def test_unrelated_names_are_unranked(true_name, drawn_name):
    aligned = align_values({true_name: 1}, {drawn_name: [1, 2]})
    assert aligned.unranked_names == (drawn_name, true_name) and not aligned.untested_names


@pytest.mark.parametrize(
    "keys", [["x[0]", "x[1]"], ["x.1", "x.2"], ["x[1]", "x[2]"], ["x[ 1]", "x[ 2]"]]
)
def test_elements_match_in_any_notation(keys):
    truth = {keys[1]: 8, keys[0]: 7}
    for draw in {"x": [7, 8]}, {"x[1]": 7, "x[2]": 8}:
        aligned = align_values(truth, draw)
        assert aligned.names == ("mu", "x[1]", "x[2]")
        assert aligned.truth.tolist() == aligned.draws.ravel().tolist() == [0, 7, 8]


@pytest.mark.parametrize(
    "keys", [["x[1]"], ["x[a]", "x[b]"], ["x[0]", "x[1]", "x[2]"], ["x[2]", "x[3]"]]
)
def test_partly_matched_variable_is_an_input_error(keys):
    with pytest.raises(InputError, match="The elements of 'x' do not match"):
        align_values(dict.fromkeys(keys, 1), {"x[1]": 7, "x[2]": 8})


def test_requested_elements_need_no_others():
    assert align_values({"x[1]": 7}, {"x[1]": 7, "x[2]": 8}, ["x[1]"]).names == ("x[1]",)


def test_stan_parameter_without_truth_is_untested_unless_an_output_is_ranked():
    draw, output_names = {"z": [1, 2], "theta": [1, 2]}, {"theta"}
    assert align_values({}, draw, None, output_names).untested_names == ("z",)
    assert align_values({"theta": [1, 2]}, draw, None, output_names).untested_names == ()
