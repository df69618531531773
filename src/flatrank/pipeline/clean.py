"""Removing the batches of a study's earlier versions."""

import re
import shutil

from flatrank.storage.layout import ResultsDirectory
from flatrank.storage.lock import acquire_lock
from flatrank.storage.manifest import load_manifest


def remove_old_versions(folder: ResultsDirectory) -> list[str]:
    """Return the keys that were removed."""
    current = load_manifest(folder).config_hash
    with acquire_lock(folder):
        old = [
            entry
            for parent in ("batches", "inputs", "logs")
            for entry in (folder.root / parent).glob("*/")
            if re.fullmatch("[0-9a-f]{16}", entry.name) and entry.name != current
        ]
        for entry in old:
            shutil.rmtree(entry)
    return sorted({entry.name for entry in old})
