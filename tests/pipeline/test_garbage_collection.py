import gc
import weakref

from flatrank.pipeline.garbage_collection import exempt_from_collection


class Cycle:
    def __init__(self):
        self.reference = self


def test_only_later_objects_are_collected():
    try:
        with exempt_from_collection():
            earlier = weakref.ref(Cycle())
        later = weakref.ref(Cycle())
        gc.collect()
        assert gc.isenabled() and earlier() and not later()
    finally:
        gc.unfreeze()
