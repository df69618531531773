"""The pilot: the first simulations, whose outcomes set the chain length of the others.

The pilot's indices are fixed, so ranks do not depend on batch size or on the number of cores.
"""

from typing import Any

import numpy as np

from flatrank.backends.registry import get_backend
from flatrank.core.config import Study
from flatrank.core.types import Status
from flatrank.storage.records import Records

PilotSummary = dict[str, Any]


def get_pilot_count(study: Study) -> int:
    """Return the number of simulations that must end before the others start."""
    protocol = study.protocol
    if protocol.independent or not protocol.max_extensions or protocol.extension == "restart":
        return 0
    return get_backend(study.backend).get_capabilities(study).length_pilot_count


def summarize_pilot(study: Study, records: Records) -> PilotSummary:
    """Return what the later simulations take from the pilot's rows of `records`."""
    is_usable = (records["simulation"] < get_pilot_count(study)) & (records["status"] == Status.OK)
    if not is_usable.any():
        return {}
    # The lower median, since a fit that is too short is extended and one too long is wasted.
    doubling_count = np.quantile(records["extensions"][is_usable], 0.5, method="lower")
    return {"length_multiplier": 2 ** int(doubling_count)}
