"""Resolves the names of the quantities that a user asks to plot."""

from collections.abc import Sequence

from flatrank.core.errors import InputError, suggest_alternative
from flatrank.core.variables import get_root_name


def find_requested_indices(
    names: Sequence[str], requested_names: str | Sequence[str] | None, error_text: str
) -> list[int]:
    """Return the indices in `names` of variables or elements. Raise `InputError` for others."""
    if requested_names is None:
        return []
    indices = []
    for name in [requested_names] if isinstance(requested_names, str) else requested_names:
        matches = [i for i, other in enumerate(names) if name in (other, get_root_name(other))]
        if not matches:
            raise InputError(f"'{name}' {error_text}.{suggest_alternative(name, names)}")
        indices += matches
    return indices
