"""Keeps the garbage collector away from the objects that imports create."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def exempt_from_collection() -> Iterator[None]:
    """Never scan the objects that exist when this context ends.

    Imports create many objects and no garbage. Scanning them takes time, and makes a forked
    process copy the memory that they are in.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
