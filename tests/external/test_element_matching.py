import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flatrank.core.errors import InputError
from flatrank.external.element_matching import match_elements, parse_element

# Prefix, separator and suffix of the indices, as Stan, people, CmdStan, R and pandas write them.
PARSED_STYLES = [
    ("[", ",", "]"),
    ("[", ", ", "]"),
    ("[", "][", "]"),
    (".", ".", ""),
    (".", "..", "."),
]
STYLES = [*PARSED_STYLES, ("_", "_", "")]


def match_names(truth_names, posterior_names):
    """Return the truth name of each matched posterior name."""
    sides = ([parse_element(name) for name in names] for names in (truth_names, posterior_names))
    return {
        posterior_names[posterior_index]: truth_names[truth_index]
        for match in match_elements(*sides, "truth.csv")
        for posterior_index, truth_index in zip(
            match.posterior_indices, match.truth_indices, strict=True
        )
    }


@given(
    shape=st.lists(st.integers(1, 11), min_size=1, max_size=2),
    styles=st.tuples(st.sampled_from(PARSED_STYLES), st.sampled_from(STYLES)).flatmap(
        st.permutations
    ),
    bases=st.tuples(st.integers(0, 1), st.integers(0, 1)),
    rng=st.randoms(use_true_random=False),
)
def test_elements_match_across_styles_bases_and_orders(shape, styles, bases, rng):
    truth_names, posterior_names = (
        [
            f"{variable}{prefix}{separator.join(str(i + base) for i in index)}{suffix}"
            for variable in ("theta", "theta_raw")
            for index in np.ndindex(*shape)
        ]
        for (prefix, separator, suffix), base in zip(styles, bases, strict=True)
    )
    expected = dict(zip(posterior_names, truth_names, strict=True))
    rng.shuffle(truth_names)
    assert match_names(truth_names, posterior_names) == expected


@pytest.mark.parametrize(
    ("truth_names", "posterior_names"),
    [
        (["b['x']", "b['y']"], ["b[x]", "b[y]"]),
        (["b_x", "b_y"], ["b[x]", "b[y]"]),
        (["b1", "b2"], ["b[1]", "b[2]"]),
        (["L[2,1]", "L[3,1]", "L[3,2]"], ["L.2.1", "L.3.1", "L.3.2"]),
        (["X.Intercept.", "x.z"], ["(Intercept)", "x:z"]),
        (["sigma"], ["sigma[1]"]),
    ],
)
def test_rewritten_names_match(truth_names, posterior_names):
    expected = dict(zip(posterior_names, truth_names, strict=True))
    assert match_names(truth_names[::-1], posterior_names) == expected


def test_scalars_with_similar_names_stay_separate():
    assert match_names(["b0", "sigma", "sigma2"], ["b0", "b1", "sigma"]) == {
        "b0": "b0",
        "sigma": "sigma",
    }
    assert match_names(["b_scale", "mu"], ["b[1]", "b[2]", "mu"]) == {"mu": "mu"}


@pytest.mark.parametrize(
    ("truth_names", "posterior_names"),
    [
        (["b[1]", "b[2]"], ["b[1]", "b[2]", "b[3]"]),
        (["b[0]", "b[1]", "b[2]"], ["b[1]", "b[2]"]),
        (["b[2]", "b[3]"], ["b[1]", "b[2]"]),
        (["b[x]", "b[y]"], ["b[1]", "b[2]"]),
        (["b[1]", "b[2]"], ["b[x]", "b[y]"]),
        (["b", "b.1", "b.2"], ["b[1]", "b[2]", "b[3]"]),  # how pandas renames repeated columns
        (["b"], ["b[1]", "b[2]"]),
        (["b_1", "b_2"], ["b[1]", "b[2]", "b[3]"]),
        (["b_0", "b_1"], ["b_1", "b_2"]),
    ],
)
def test_partly_matched_variable_is_rejected(truth_names, posterior_names):
    with pytest.raises(InputError, match=r"truth.csv.*'b'"):
        match_names(["mu", *truth_names], ["mu", *posterior_names])
