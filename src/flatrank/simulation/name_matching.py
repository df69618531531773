"""Handles variables that truth and posterior name differently."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher
from functools import lru_cache

from flatrank.core.errors import InputError, format_truncated_list
from flatrank.core.types import JOINT_NAMES, Variables
from flatrank.core.variables import flatten_variables, get_root_name

_MIN_SIMILARITY = 0.8
_MAX_COMPARED_COUNT = 64
_PREDICTION_PATTERN = re.compile(r"(_|\b)(rep|pred|ppc|new|tilde)(_|\b)")


def match_element_names(
    truth: Variables, draws: Variables, root_names: Collection[str]
) -> tuple[Variables, Variables]:
    """Return `truth` and `draws` with one name for each element of the variables `root_names`.

    `x[1,2]`, `x.1.2` and `x[1][2]` are the same element, and one side may count from 0. Raise
    `InputError` unless the two sides then have the same elements.
    """
    for root in root_names:
        true_part, drawn_part = (
            {name: array for name, array in side.items() if get_root_name(name) == root}
            for side in (truth, draws)
        )
        true_names, true_values = flatten_variables(true_part)
        drawn_names, drawn_values = flatten_variables(drawn_part, leading_axis_count=2)
        true_keys, drawn_keys = _parse_indices(root, true_names), _parse_indices(root, drawn_names)
        if true_keys.keys() != drawn_keys.keys() or len(true_names) != len(drawn_names):
            raise InputError(
                f"The elements of '{root}' do not match: the truth has "
                f"{format_truncated_list(true_names, 4)}, and the posterior has "
                f"{format_truncated_list(drawn_names, 4)}. Give both the same elements, or "
                "list those to rank under `quantities`."
            )
        truth = {name: array for name, array in truth.items() if name not in true_part}
        draws = {name: array for name, array in draws.items() if name not in drawn_part}
        for key, index in drawn_keys.items():
            name = f"{root}[{','.join(key)}]" if key else root
            truth[name], draws[name] = true_values[true_keys[key], ...], drawn_values[index]
    return truth, draws


def _parse_indices(root: str, names: tuple[str, ...]) -> dict[tuple[str, ...], int]:
    """Return the position of each name by its indices, which are counted from 1."""
    keys = [tuple(re.findall(r"[^\[\],.\s]+", name[len(root) :])) for name in names]
    tokens = {token for key in keys for token in key}
    if "0" in tokens and all(token.isdecimal() for token in tokens):
        keys = [tuple(str(int(token) + 1) for token in key) for key in keys]
    return {key: position for position, key in enumerate(keys)}


@lru_cache(maxsize=8)
def check_similar_names(true_roots: tuple[str, ...], drawn_roots: tuple[str, ...]) -> None:
    """Raise `InputError` if an unmatched true variable is spelled like an unmatched drawn one."""
    for true_root in true_roots[:_MAX_COMPARED_COUNT]:
        for drawn_root in drawn_roots[:_MAX_COMPARED_COUNT]:
            if _are_similar(true_root, drawn_root):
                raise InputError(
                    f"The truth has '{true_root}' and the posterior has '{drawn_root}', so neither "
                    "would be tested. If they are one variable, give them one name. If not, list "
                    "the variables to rank under `quantities`."
                )


def _are_similar(first: str, second: str) -> bool:
    """Return whether the names differ only in case, punctuation, an affix or a few letters."""
    short, long = sorted(
        (re.findall(r"[^\W\d_]+|\d+", n.lower()) for n in (first, second)), key=len
    )
    if short and short in (long[: len(short)], long[-len(short) :]):
        return not _PREDICTION_PATTERN.search(second)
    short_text, long_text = "".join(short), "".join(long)
    is_transposed = len(short_text) > 2 and sorted(short_text) == sorted(long_text)
    return is_transposed or SequenceMatcher(None, short_text, long_text).ratio() >= _MIN_SIMILARITY


def find_untested_names(
    true_sizes: dict[str, int],
    drawn_sizes: dict[str, int],
    ranked_roots: Collection[str],
    output_names: Collection[str] | None,
) -> tuple[str, ...]:
    """Return the unmatched variables that are evidently parameters, given their element counts.

    `output_names` are the model's outputs that are not parameters, or None if that is unknown.
    """
    parameter_sizes = {
        name: size
        for name, size in drawn_sizes.items()
        if name not in (*JOINT_NAMES, *(output_names or ())) and not name.endswith("__")
    }
    if output_names is not None:
        # A parameter with no true value may be tested through a ranked function of it.
        has_ranked_output = any(n in output_names and n not in JOINT_NAMES for n in ranked_roots)
        if parameter_sizes and not has_ranked_output:
            return tuple(parameter_sizes)
    names = [
        name
        for drawn_name, size in parameter_sizes.items()
        for true_name, true_size in true_sizes.items()
        if size == true_size and not _PREDICTION_PATTERN.search(drawn_name)
        for name in (true_name, drawn_name)
    ]
    return tuple(dict.fromkeys(names)) if output_names is None else ()
