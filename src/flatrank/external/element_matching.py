"""Matches the columns of a truth table to the elements of posterior draws.

Tools name elements differently: `theta[1]`, `theta[0]`, `theta[a]`, `theta.1.` or `theta_1`. A
variable is matched as a whole or not at all, since a shifted match compares the wrong elements.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from flatrank.core.errors import InputError, format_truncated_list

Labels = tuple[str, ...]  # one per axis; empty for a scalar


@dataclass(frozen=True)
class Element:
    name: str
    variable: str
    labels: Labels
    position: tuple[int, ...] | None = None  # from 0, where it is known apart from the labels


@dataclass(frozen=True)
class VariableMatch:
    """Element `i` is column `truth_indices[i]` and posterior element `posterior_indices[i]`."""

    variable: str
    labels: list[Labels]
    truth_indices: list[int]
    posterior_indices: list[int]

    def get_shape(self) -> tuple[int, ...]:
        """Return the shape of the array that the elements fill in order, or else of a vector."""
        axes = [list(dict.fromkeys(axis)) for axis in zip(*self.labels, strict=False)]
        is_dense = all(
            a == b for a, b in itertools.zip_longest(itertools.product(*axes), self.labels)
        )
        return tuple(map(len, axes)) if is_dense else (len(self.labels),)


def parse_element(name: str) -> Element:
    """Parse `L[3,2]`, `L[3][2]`, `L['a', 'b']`, CmdStan's `L.3.2` and R's `L.3..2.`."""
    if match := re.fullmatch(r"([^\[\]]+?) ?\[(.+)\]", name):
        labels = tuple(label.strip(" '\"") for label in re.split(r",|\]\[", match[2]))
        if not re.search(r"[\[\]]", "".join(labels)):
            return Element(name, match[1], labels)
    elif match := re.fullmatch(r"([^\W\d][\w.]*?)((?:\.+\d+)+)\.?", name):
        return Element(name, match[1], tuple(re.findall(r"\d+", match[2])))
    return Element(name, name, ())


def format_element(variable: str, labels: Labels) -> str:
    return f"{variable}[{','.join(labels)}]" if labels else variable


def match_elements(
    truth: Sequence[Element], posterior: Sequence[Element], source: str
) -> list[VariableMatch]:
    """Return the variables that both sides have, in the order of `posterior`.

    Raise `InputError` if only some elements of a variable match. `source` names the truth table.
    """
    truth_groups, posterior_groups = _group_elements(truth), _group_elements(posterior)
    _regroup_rewritten_names(truth_groups, posterior_groups)
    _regroup_rewritten_names(posterior_groups, truth_groups)
    _check_numbered_scalars(truth_groups, posterior_groups, source)
    return [
        _match_variable(variable, truth_groups[variable], elements, source)
        for variable, elements in posterior_groups.items()
        if variable in truth_groups
    ]


_Group = dict[int, Element]  # the elements of one variable, by their index on their side


def _group_elements(elements: Sequence[Element]) -> dict[str, _Group]:
    groups: dict[str, _Group] = defaultdict(dict)
    for index, element in enumerate(elements):
        groups[element.variable][index] = element
    return dict(groups)


def _remove_punctuation(text: str) -> str:
    """Return a key that R's `make.names` and similar rewriting leave unchanged."""
    return re.sub(r"[\W_]+", ".", re.sub(r"^X(?=\.)", "", text)).strip(".")


def _regroup_rewritten_names(groups: dict[str, _Group], other_groups: dict[str, _Group]) -> None:
    """Move scalars such as `theta_1` or `theta.a.` to the variable that the other side has."""
    scalars = {
        name: group
        for name, group in groups.items()
        if name not in other_groups and not any(element.labels for element in group.values())
    }
    names_by_key = defaultdict(list)
    for name in scalars:
        names_by_key[_remove_punctuation(name)].append(name)
    # Longest first, so that `theta_raw_1` goes to `theta_raw` and not to `theta`.
    for variable in sorted(other_groups.keys() - groups.keys(), key=lambda v: (-len(v), v)):
        stem, other_elements = _remove_punctuation(variable), other_groups[variable].values()
        suffixes = {_remove_punctuation(".".join(element.labels)) for element in other_elements}
        pattern = re.compile(rf"{re.escape(stem)}(?:\.|(?<=\D)(?=\d)|$)(.*)")
        for key in [stem] if suffixes == {""} else list(names_by_key):
            if len(names_by_key.get(key, ())) != 1 or not (match := pattern.fullmatch(key)):
                continue
            if match[1] in suffixes or re.fullmatch(r"[\d.]+", match[1]):
                labels = tuple(filter(None, match[1].split(".")))
                for index, element in groups.pop(names_by_key.pop(key)[0]).items():
                    groups.setdefault(variable, {})[index] = Element(element.name, variable, labels)


def _check_numbered_scalars(
    truth_groups: dict[str, _Group], posterior_groups: dict[str, _Group], source: str
) -> None:
    """Reject `b_0, b_1` against `b_1, b_2`, where the equal names may be different elements."""

    def index_unmatched_names(
        groups: dict[str, _Group], other: dict[str, _Group]
    ) -> dict[str, str]:
        matches = (re.fullmatch(r"(.*?)[._\d]*\d", name) for name in groups if name not in other)
        return {match[1]: match[0] for match in matches if match}

    truth_names = index_unmatched_names(truth_groups, posterior_groups)
    posterior_names = index_unmatched_names(posterior_groups, truth_groups)
    for stem in sorted(truth_names.keys() & posterior_names.keys()):
        raise InputError(
            f"{source} has '{truth_names[stem]}' and the draws have '{posterior_names[stem]}', so "
            f"the two may number '{stem}' differently. Give the elements the same names in both."
        )


def _match_variable(variable: str, truth: _Group, posterior: _Group, source: str) -> VariableMatch:
    truth_labels = [element.labels for element in truth.values()]
    posterior_labels = [element.labels for element in posterior.values()]
    if len(truth) == len(posterior) == 1 and not (truth_labels[0] and posterior_labels[0]):
        return VariableMatch(variable, posterior_labels, list(truth), list(posterior))
    if variable == "log_lik" and [()] in (truth_labels, posterior_labels):
        return VariableMatch(variable, [()], list(truth), list(posterior))  # compared as sums
    matches = []
    for labels in _list_label_conventions(list(posterior.values())):
        if order := _find_order(labels, truth_labels):
            truth_indices = list(truth)
            indices = [truth_indices[index] for index in order]
            matches.append(VariableMatch(variable, labels, indices, list(posterior)))
    if matches and all(match.truth_indices == matches[0].truth_indices for match in matches):
        return matches[0]
    truth_names, posterior_names = (
        f"{format_truncated_list([e.name for e in group.values()], 4)}"
        for group in (truth, posterior)
    )
    advice = "Give the same elements, under the same names, in both."
    if matches:
        advice = "They match both by coordinate and by position: sort the draws by coordinate."
    raise InputError(
        f"{source}: the elements of '{variable}' are {truth_names}, but in the draws they are "
        f"{posterior_names}. {advice}"
    )


def _list_label_conventions(elements: list[Element]) -> list[list[Labels]]:
    """Return the labels of `elements` and, if their positions are known, those from 1 and 0."""
    original_labels = [element.labels for element in elements]
    positions = [element.position for element in elements if element.position is not None]
    if not positions and all(label.isdecimal() for labels in original_labels for label in labels):
        positions = [tuple(map(int, labels)) for labels in original_labels]
        bases = {min(axis) for axis in zip(*positions, strict=False)}
        if bases not in ({0}, {1}):
            return [original_labels]
        positions = [tuple(i - min(bases) for i in position) for position in positions]
    shifted = [[tuple(str(i + base) for i in p) for p in positions] for base in (1, 0)]
    return [original_labels, *shifted] if positions else [original_labels]


def _find_order(labels: list[Labels], other_labels: list[Labels]) -> list[int] | None:
    """Return the index in `other_labels` of each of `labels`, if they correspond one to one."""
    for normalize in str, _remove_punctuation:
        keys = [normalize(",".join(element_labels)) for element_labels in labels]
        index_by_key = {normalize(",".join(other)): i for i, other in enumerate(other_labels)}
        if len(keys) == len(other_labels) == len(index_by_key) and set(keys) == index_by_key.keys():
            return [index_by_key[key] for key in keys]
    return None
