"""One run at a time in a results folder."""

from filelock import AcquireReturnProxy, FileLock, Timeout

from flatrank.core.errors import RunError
from flatrank.storage.layout import ResultsDirectory


def acquire_lock(folder: ResultsDirectory) -> AcquireReturnProxy:
    """Take the lock. The operating system drops it when this process dies, however that is."""
    folder.create_directories()
    try:
        return FileLock(folder.state_directory / "lock", thread_local=False).acquire(blocking=False)
    except Timeout:
        raise RunError(
            f"Another run is using {folder.root.resolve()}. Wait for it, or choose another --out."
        ) from None
