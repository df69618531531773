"""Temporary directories that a later run removes if their process was killed."""

import fcntl
import os
import shutil
import socket
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def create_temp_directory() -> Iterator[Path]:
    """Yield a private directory in TMPDIR. A lock on it marks it as in use."""
    path = Path(tempfile.mkdtemp(prefix="flatrank-"))
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with suppress(OSError):  # the file system may lack flock
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path = path.rename(path.with_name(path.name + _get_host_suffix()))
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)
        os.close(descriptor)


def remove_abandoned_directories() -> None:
    """Remove this user's and host's directories of `create_temp_directory` that have no lock."""
    for path in Path(tempfile.gettempdir()).glob(f"flatrank-*{_get_host_suffix()}"):
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(descriptor).st_uid == os.getuid():
                    shutil.rmtree(path)
            finally:
                os.close(descriptor)


def _get_host_suffix() -> str:
    """TMPDIR may be shared between hosts that do not see each other's locks."""
    return f".{zlib.crc32(socket.gethostname().encode()):08x}"
