"""Atomic file writes, so that a crash never leaves a partial file."""

import hashlib
import io
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_START = re.compile(r"^(?=[=+\-@\t\r])")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path in the directory of `path`, and rename it to `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temp_path = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temp_path
        temp_path.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        temp_path.unlink(missing_ok=True)


def get_common_directory(files: Iterable[Path]) -> Path:
    return Path(os.path.commonpath([file.parent for file in files]))


def hash_file(file: Path) -> str:
    """Return the SHA-256 digest of the content of `file`, in hexadecimal."""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as temp_path:
        temp_path.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_csv(path: Path, frame: "pd.DataFrame") -> None:
    """Write `frame` without its index. Text that starts like a formula gets a leading quote."""
    escaped = frame.copy()
    for column in frame.select_dtypes(exclude=["number", "bool"]).columns:
        escaped[column] = frame[column].map(_escape_formula)
    with write_atomically(path) as temp_path:
        escaped.rename(columns=_escape_formula).to_csv(temp_path, index=False)


def read_csv(content: bytes, text_columns: Iterable[str]) -> "pd.DataFrame":
    """Parse the output of `write_csv`, and unescape the cells of `text_columns`."""
    import pandas as pd

    converters = dict.fromkeys(text_columns, _unescape_formula)
    frame = pd.read_csv(
        io.BytesIO(content), converters=converters, keep_default_na=False, na_values=[""]
    )
    return frame.assign(**{name: frame[name].astype(object).fillna("") for name in converters})


def _escape_formula(cell: Any) -> Any:
    return _FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA_START.match(cell[1:]) else cell
